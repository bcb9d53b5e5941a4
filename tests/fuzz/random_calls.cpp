#include "random_calls.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/un.h>

#include <string>

#include "kernel/syscalls/dispatch.h"

namespace norn {

using kernel::ArgumentKind;
using Call = std::pair<u64, kernel::SyscallArguments>;

constexpr u64 kDescriptors = 14;

u64 RandomCalls::place(const void* bytes, size_t size) {
  const u64 address = kScratch.start + align_down(random_.below(kScratch.size() / 2), 8);
  machine_.write(space_, address, bytes, size);
  return address;
}

u64 RandomCalls::text(std::string_view value) {
  return place(std::string(value).c_str(), value.size() + 1);
}

u64 RandomCalls::number() {
  constexpr u64 kEdges[] = {UINT64_MAX,
                            INT64_MAX,
                            u64{1} << 63,
                            INT32_MAX,
                            u64{1} << 31,
                            UINT32_MAX,
                            static_cast<u64>(AT_FDCWD),
                            kPageSize,
                            65'536,
                            16,
                            28,
                            110};
  switch (random_.below(10)) {
    case 0:
      return pick(kEdges) - random_.below(2);
    case 1:
      return u64{1} << random_.below(random_.one_in(4) ? 64 : 24) | random_.below(4);
    case 2:
      return random_.one_in(4) ? random_.next() : random_.below(200);
    case 3:
    case 4:
      return 0;
    default:
      return random_.below(kDescriptors);
  }
}

u64 RandomCalls::path() {
  constexpr std::string_view kPaths[] = {"a",
                                         "b",
                                         "a/b",
                                         "a/..",
                                         "b/",
                                         ".",
                                         "..",
                                         "",
                                         "/",
                                         "/program",
                                         "user.x",
                                         "/dev/ptmx",
                                         "/dev/pts/0",
                                         "/dev/tty",
                                         "/dev/null",
                                         "/dev/zero",
                                         "/dev/shm/a",
                                         "/proc/self",
                                         "/proc/self/fd/3",
                                         "/proc/self/fd",
                                         "/proc/self/maps",
                                         "/proc/self/stat",
                                         "/proc/self/status",
                                         "/proc/self/cwd",
                                         "/proc/self/task",
                                         "/proc/3/smaps",
                                         "/proc/4/exe",
                                         "/proc/5/cmdline",
                                         "/proc/self/fdinfo/4",
                                         "/proc/net/tcp",
                                         "/proc/net/unix",
                                         "/proc/sysvipc/shm",
                                         "/proc/self/mountinfo",
                                         "/proc/stat",
                                         "/proc"};
  return random_.one_in(20)
             ? number()
             : text(kPaths[random_.below(random_.one_in(2) ? 5 : std::size(kPaths))]);
}

u64 RandomCalls::socket_address() {
  const u16 port = htons(random_.between(1, 2));
  const sockaddr_in v4{AF_INET, port, {htonl(INADDR_LOOPBACK)}};
  const sockaddr_in6 v6{AF_INET6, port, 0, IN6ADDR_LOOPBACK_INIT};
  const sockaddr_un local{AF_UNIX, {random_.one_in(2) ? 's' : '\0', 't'}};
  const u64 family = random_.below(3);
  return family == 0   ? place(&v4, sizeof v4)
         : family == 1 ? place(&v6, sizeof v6)
                       : place(&local, sizeof local);
}

// To words that may pass for an iovec, a msghdr, a timespec or the like.
u64 RandomCalls::pointer(int depth) {
  if (random_.one_in(8)) return random_.one_in(2) ? number() : kScratch.end - random_.below(16);
  if (random_.one_in(8)) return socket_address();
  std::array<u64, 8> words{};
  for (size_t i = 0; i < words.size(); ++i) {
    words[i] = depth > 0 && i % 2 == 0 && random_.one_in(2) ? pointer(depth - 1) : number();
    if (random_.one_in(8)) words[i] = static_cast<u32>(words[i]) | number() << 32;
  }
  return place(words.data(), sizeof words);
}

// Makes something for other calls to work on.
Call RandomCalls::productive_call() {
  const u64 fd = random_.below(kDescriptors);
  const u64 out = kScratch.end - kPageSize;
  const u64 type =
      random_.between(SOCK_STREAM, SOCK_DGRAM) | (random_.one_in(2) ? SOCK_NONBLOCK : 0);
  const u64 ioctls[] = {TCGETS + random_.below(0x60), TIOCGPTN, TIOCSPTLCK,
                        SIOCGIFNAME + random_.below(0x40)};
  const u64 families[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK};
  const u64 clones[] = {SIGCHLD, CLONE_VM | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD,
                        CLONE_FILES};
  const u64 levels[] = {SOL_SOCKET, IPPROTO_TCP, IPPROTO_IP, IPPROTO_IPV6};
  const Call calls[] = {
      {SYS_open, {path(), O_RDWR | O_CREAT, 0777}},
      {SYS_open, {path(), O_RDONLY}},
      {SYS_pipe, {out}},
      {SYS_socket, {pick(families), type}},
      {SYS_socketpair, {AF_UNIX, type, 0, out}},
      {SYS_bind, {fd, socket_address(), sizeof(sockaddr_in6)}},
      {SYS_connect, {fd, socket_address(), sizeof(sockaddr_in6)}},
      {SYS_listen, {fd, 1}},
      {SYS_setsockopt,
       {fd, pick(levels), random_.below(70), pointer(0), u64{4} << random_.below(3)}},
      {SYS_write, {fd, kScratch.start, random_.log_between(1, kScratch.size())}},
      {SYS_ioctl, {fd, pick(ioctls), pointer(1)}},
      {SYS_fcntl, {fd, random_.below(40) + (random_.one_in(4) ? 1024 : 0), pointer(0)}},
      {SYS_epoll_create1, {}},
      {SYS_epoll_ctl, {fd, 1, random_.below(kDescriptors), pointer(0)}},
      {SYS_memfd_create, {path(), 2}},
      {SYS_mmap, {0, 3 * kPageSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd}},
      {SYS_mremap, {kScratch.end - kPageSize, kPageSize, number(), random_.below(8), number()}},
      {SYS_shmget, {0, kPageSize, IPC_CREAT | 0600}},
      {SYS_semget, {0, 2, IPC_CREAT | 0600}},
      {SYS_msgget, {0, IPC_CREAT | 0600}},
      {SYS_clone, {pick(clones)}},
      {SYS_close, {fd}},
      {SYS_close_range, {kDescriptors, UINT32_MAX}},
  };
  return pick(calls);
}

Call RandomCalls::any_call() {
  Call call;
  const kernel::Syscall* known = nullptr;
  // Those that end a process or its program come only rarely, so that it gets somewhere first.
  const auto is_final = [](u64 number) {
    return number == SYS_exit || number == SYS_exit_group || number == SYS_rt_sigreturn;
  };
  do {
    call.first = random_.below(kernel::kSyscallCount + 10);
    known = kernel::find_syscall(call.first);
  } while ((known == nullptr || is_final(call.first)) && !random_.one_in(10));

  for (size_t i = 0; i < call.second.size(); ++i) {
    const ArgumentKind kind = known == nullptr ? ArgumentKind::kNone : known->arguments[i];
    const bool is_address = kind == ArgumentKind::kPointer ||
                            (kind == ArgumentKind::kUnsignedLong && random_.one_in(4));
    call.second[i] = kind == ArgumentKind::kString ? path() : is_address ? pointer(2) : number();
  }
  return call;
}

void RandomCalls::prepare(machine::SpaceId space, translator::Cpu& cpu) {
  using namespace translator;
  space_ = space;
  const auto [number, arguments] = random_.one_in(3) ? productive_call() : any_call();
  cpu.regs[kRax] = number;
  cpu.regs[kRsp] = kScratch.end - 2 * kPageSize;
  size_t next = 0;
  for (const Register target : {kRdi, kRsi, kRdx, kR10, kR8, kR9})
    cpu.regs[target] = arguments[next++];
}

}  // namespace norn
