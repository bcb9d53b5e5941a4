#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

// What the rest of the kernel needs of the network.
namespace norn::kernel {

class Kernel;
class NetNamespace;

std::shared_ptr<NetNamespace> make_net_namespace(Kernel& kernel);

// The files of /proc/net, and the text of one.
std::span<const std::string_view> network_reports();
std::string describe_network(const NetNamespace& net, std::string_view report);

}  // namespace norn::kernel
