#include "kernel/net/services.h"

namespace norn::kernel {

// Programs expect their own host name to resolve: Java's getLocalHost throws otherwise. No name
// server listens, so any other lookup fails at once.
std::vector<NameFile> name_files(const std::string& hostname) {
  return {{"hostname", hostname + '\n'},
          {"hosts", "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n127.0.1.1\t" +
                        hostname + '\n'},
          {"resolv.conf", "nameserver 127.0.0.11\noptions ndots:0\n"}};
}

}  // namespace norn::kernel
