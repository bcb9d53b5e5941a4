#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What the rest of the kernel needs of the network.
namespace norn::kernel {

class Kernel;
class NetNamespace;

std::shared_ptr<NetNamespace> make_net_namespace(Kernel& kernel);

// The files of /etc that a container engine writes, in place of the image's.
struct NameFile {
  std::string_view name;
  std::string text;
};
std::vector<NameFile> name_files(const std::string& hostname);

// The files of /proc/net, and the text of one.
std::span<const std::string_view> network_reports();
std::string describe_network(const NetNamespace& net, std::string_view report);

}  // namespace norn::kernel
