// Prints every source of variation that a process can reach. Natively no two runs agree. Under
// norn the output depends on the seed alone.
//
//   g++ -O0 -pthread entropy.cpp -o entropy && norn exec --seed 1 -- ./entropy

#include <cpuid.h>
#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <immintrin.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>
#include <thread>
#include <vector>

namespace {

void print_bytes(const char* name, const void* data, size_t size) {
  std::printf("%s: ", name);
  for (size_t i = 0; i < size; ++i) std::printf("%02x", static_cast<const uint8_t*>(data)[i]);
  std::printf("\n");
}

template <class T>
void print_raw(const char* name, const T& value) {
  print_bytes(name, &value, sizeof value);
}

void print_file(const char* path, size_t size) {
  std::string bytes(size, '\0');
  const int fd = open(path, O_RDONLY);
  const ssize_t count = read(fd, bytes.data(), size);
  close(fd);
  print_bytes(path, bytes.data(), count > 0 ? count : 0);
}

void print_clocks() {
  for (const clockid_t id :
       {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME, CLOCK_REALTIME_COARSE,
        CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID}) {
    timespec now{};
    clock_gettime(id, &now);
    std::printf("clock %d: %ld.%09ld\n", id, now.tv_sec, now.tv_nsec);
  }
  timeval now{};
  gettimeofday(&now, nullptr);
  print_raw("gettimeofday", now);
  unsigned core = 0;
  print_raw("rdtsc", __rdtsc());
  print_raw("rdtscp", __rdtscp(&core));
  print_raw("rdtscp core", core);
}

__attribute__((target("rdrnd,rdseed"))) void print_randomness() {
  unsigned long long number = 0;
  _rdrand64_step(&number);
  print_raw("rdrand", number);
  _rdseed64_step(&number);
  print_raw("rdseed", number);
  if (getrandom(&number, sizeof number, 0) > 0) print_raw("getrandom", number);
  print_file("/dev/urandom", 16);
  print_file("/proc/sys/kernel/random/uuid", 36);
  print_file("/proc/sys/kernel/random/boot_id", 36);
}

void print_processor() {
  for (const unsigned leaf : {0x0U, 0x1U, 0x4U, 0x7U, 0xbU, 0xdU, 0x80000001U, 0x80000002U}) {
    unsigned words[4];
    __cpuid_count(leaf, 0, words[0], words[1], words[2], words[3]);
    print_raw("cpuid", words);
  }
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::printf("core: %d of %d\n", sched_getcpu(), CPU_COUNT(&allowed));

  // The saved x87 state holds the address of the last x87 instruction.
  volatile long double third = 1;
  third = third / 3;
  alignas(16) uint8_t saved[512] = {};
  _fxsave64(saved);
  print_raw("fxsave", saved);
}

void print_addresses() {
  int local = 0;
  void* block = std::malloc(1);
  void* mapping = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::printf("addresses: stack %p heap %p mapping %p code %p library %p\n",
              static_cast<void*>(&local), block, mapping, reinterpret_cast<void*>(print_addresses),
              reinterpret_cast<void*>(std::printf));
  std::free(block);
  print_file("/proc/self/maps", 4096);
}

void print_process() {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
  std::printf("pids: %d parent %d thread %d child %d\n", getpid(), getppid(), gettid(), child);

  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  print_raw("rusage", usage);
  for (const auto resource : {RLIMIT_STACK, RLIMIT_NOFILE, RLIMIT_AS}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    print_raw("rlimit", limit);
  }
  struct sysinfo system {};
  sysinfo(&system);
  print_raw("sysinfo", system);
  utsname names{};
  uname(&names);
  std::printf("uname: %s %s\n", names.nodename, names.release);
  print_file("/proc/self/stat", 1024);
}

// The auxiliary vector follows the environment on the first stack.
void print_start_of_process(char** environment) {
  for (; *environment != nullptr; ++environment) std::printf("variable: %s\n", *environment);
  for (auto* entry = reinterpret_cast<Elf64_auxv_t*>(environment + 1); entry->a_type != AT_NULL;
       ++entry) {
    std::printf("auxv %lu: %#lx\n", entry->a_type, entry->a_un.a_val);
  }
  print_bytes("AT_RANDOM", reinterpret_cast<void*>(getauxval(AT_RANDOM)), 16);
}

void print_directory_order() {
  char folder[] = "/tmp/entropy-XXXXXX";
  if (mkdtemp(folder) == nullptr) std::abort();
  DIR* listing = opendir(folder);
  const int fd = dirfd(listing);
  const char* const names[] = {"one", "two", "three", "four", "five", "six"};
  for (const char* name : names) mkdirat(fd, name, 0700);
  std::printf("directory %s:", folder);
  while (const dirent* entry = readdir(listing))
    std::printf(" %s=%lu", entry->d_name, entry->d_ino);
  std::printf("\n");
  struct stat status {};
  fstat(fd, &status);
  print_raw("stat", status);
  for (const char* name : names) unlinkat(fd, name, AT_REMOVEDIR);
  closedir(listing);
  rmdir(folder);
}

void print_thread_order() {
  constexpr int kThreads = 8;
  constexpr int kSteps = 8;
  constexpr int kSpinsPerStep = 20'000;
  std::string order(kThreads * kSteps, ' ');
  std::atomic<int> next = 0;
  std::vector<std::thread> threads(kThreads);
  for (int id = 0; id < kThreads; ++id) {
    threads[id] = std::thread([&, id] {
      for (int step = 0; step < kSteps; ++step) {
        for (int spin = 0; spin < kSpinsPerStep; ++spin) asm volatile("");
        order[next++] = static_cast<char>('a' + id);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("thread order: %s\n", order.c_str());
}

// Whatever earlier calls, and the dynamic linker, left below the stack pointer.
__attribute__((noinline)) void print_uninitialised_stack() {
  uint8_t leftovers[4096];
  asm volatile("" : "=m"(leftovers));
  print_raw("uninitialised stack", leftovers);
}

// Linux builds a frame at the top of this stack: registers, vector state and padding.
alignas(64) uint8_t signal_stack[32768];
std::atomic<bool> signalled = false;

void print_signal_frame() {
  const stack_t stack{signal_stack, 0, sizeof signal_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action {};
  action.sa_sigaction = [](int, siginfo_t*, void*) { signalled = true; };
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGALRM, &action, nullptr);

  const itimerval soon{{0, 0}, {0, 100}};
  setitimer(ITIMER_REAL, &soon, nullptr);
  uint64_t spins = 0;
  while (!signalled) ++spins;
  std::printf("spins before the signal: %lu\n", spins);

  size_t unused = 0;
  while (signal_stack[unused] == 0) ++unused;
  print_bytes("signal frame", signal_stack + unused, sizeof signal_stack - unused);
}

}  // namespace

int main(int /*count*/, char** /*arguments*/, char** environment) {
  print_uninitialised_stack();
  print_start_of_process(environment);
  print_clocks();
  print_randomness();
  print_processor();
  print_addresses();
  print_process();
  print_directory_order();
  print_thread_order();
  print_signal_frame();
}
