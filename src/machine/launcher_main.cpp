// `launcher PROGRAM ARGUMENT...` runs a dynamic program with all of it inside the window: it moves
// to a stack there, reserves every other address, and starts the dynamic loader, whose mappings
// then have nowhere else to go. This holds under any ASLR setting and stack limit.

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>

#include "base/check.h"
#include "machine/window.h"

namespace norn::machine {
namespace {

constexpr const char* kLoaderPath = "/lib64/ld-linux-x86-64.so.2";
constexpr size_t kStackWords = 128 * kKiB;
constexpr size_t kStringBytes = 64 * kKiB;
constexpr size_t kVectorWords = 1024;

// The new argument, environment and aux vectors are at its top, as a program expects.
alignas(16) std::array<u64, kStackWords> stack;
std::array<char, kStringBytes> strings;

long call(long number, u64 a = 0, u64 b = 0, u64 c = 0, u64 d = 0, u64 e = 0, u64 f = 0) {
  register u64 r10 asm("r10") = d;
  register u64 r8 asm("r8") = e;
  register u64 r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

size_t length(const char* text) {
  size_t size = 0;
  while (text[size] != 0) ++size;
  return size;
}

void require(bool condition, const char* message) {
  if (condition) return;
  call(SYS_write, 2, reinterpret_cast<u64>(message), length(message));
  call(SYS_exit_group, kInternalErrorStatus);
}

u64 map(u64 address, u64 size, int protection, int flags, long fd = -1, u64 offset = 0) {
  const long result = call(SYS_mmap, address, size, protection, flags | MAP_PRIVATE, fd, offset);
  require(result >= 0, "norn: cannot reserve address space; is it limited (ulimit -v)?\n");
  return result;
}

class VectorWriter {
 public:
  static u64* start() { return &stack[kStackWords - kVectorWords]; }

  void add(u64 word) {
    require(words_ < kVectorWords, "norn: the worker's environment is too large\n");
    start()[words_++] = word;
  }
  void add_bytes(const char* bytes, size_t size) {
    require(bytes_ + size <= kStringBytes, "norn: the worker's environment is too large\n");
    add(reinterpret_cast<u64>(&strings[bytes_]));
    for (size_t i = 0; i < size; ++i) strings[bytes_++] = bytes[i];
  }
  // Copies a null-terminated list of strings, and returns what follows it.
  const u64* add_strings(const u64* list) {
    for (; *list != 0; ++list) {
      const auto* text = reinterpret_cast<const char*>(*list);
      add_bytes(text, length(text) + 1);
    }
    add(0);
    return list + 1;
  }

 private:
  size_t words_ = 0;
  size_t bytes_ = 0;
};

// Returns the new aux vector.
Elf64_auxv_t* copy_vectors(const u64* original) {
  constexpr size_t kRandomBytes = 16;
  VectorWriter writer;
  writer.add(original[0]);
  const u64* aux = writer.add_strings(writer.add_strings(original + 1));
  auto* copy = reinterpret_cast<Elf64_auxv_t*>(VectorWriter::start() + (aux - original));
  for (; aux[0] != AT_NULL; aux += 2) {
    // These point at what is about to be unmapped, and nothing needs them.
    if (aux[0] == AT_SYSINFO_EHDR || aux[0] == AT_PLATFORM || aux[0] == AT_EXECFN) continue;
    writer.add(aux[0]);
    if (aux[0] == AT_RANDOM) {
      writer.add_bytes(reinterpret_cast<const char*>(aux[1]), kRandomBytes);
    } else {
      writer.add(aux[1]);
    }
  }
  return copy;
}

void map_segment(long fd, u64 base, const Elf64_Phdr& segment) {
  const int protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                         ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  const u64 start = page_down(base + segment.p_vaddr);
  const u64 file_end = base + segment.p_vaddr + segment.p_filesz;
  map(start, file_end - start, protection, MAP_FIXED, fd, page_down(segment.p_offset));
  if (segment.p_memsz == segment.p_filesz) return;
  for (u64 byte = file_end; byte < page_up(file_end); ++byte) *reinterpret_cast<u8*>(byte) = 0;
}

const Elf64_Ehdr* map_loader() {
  // Room for any loader. What its segments leave is their zero-filled part.
  constexpr u64 kLoaderBytes = 4 * kMiB;
  const long fd = call(SYS_open, reinterpret_cast<u64>(kLoaderPath), O_RDONLY);
  require(fd >= 0, "norn: cannot open the host's dynamic loader\n");
  const u64 base = map(0, kLoaderBytes, PROT_READ | PROT_WRITE, MAP_ANONYMOUS);
  map(base, kPageSize, PROT_READ, MAP_FIXED, fd);
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(base);
  const auto* segments = reinterpret_cast<const Elf64_Phdr*>(base + header->e_phoff);
  for (int i = 0; i < header->e_phnum; ++i) {
    if (segments[i].p_type == PT_LOAD) map_segment(fd, base, segments[i]);
  }
  call(SYS_close, fd);
  return header;
}

// Runs on the new stack.
[[noreturn]] void start_loader(Elf64_auxv_t* aux) {
  constexpr int kReserve = MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE;
  map(kUserAddresses.start, kWindow.start - kUserAddresses.start, PROT_NONE, kReserve);
  map(kWindow.end, kUserAddresses.end - kWindow.end, PROT_NONE, kReserve);

  const Elf64_Ehdr* loader = map_loader();
  const auto base = reinterpret_cast<u64>(loader);
  // A loader that finds its own entry point here runs the program named by its first argument.
  for (; aux->a_type != AT_NULL; ++aux) {
    if (aux->a_type == AT_ENTRY) aux->a_un.a_val = base + loader->e_entry;
    if (aux->a_type == AT_PHDR) aux->a_un.a_val = base + loader->e_phoff;
    if (aux->a_type == AT_PHNUM) aux->a_un.a_val = loader->e_phnum;
  }
  asm volatile("mov %0, %%rsp; jmp *%1"
               :
               : "r"(VectorWriter::start()), "r"(base + loader->e_entry), "d"(0)
               : "memory");
  __builtin_unreachable();
}

}  // namespace

extern "C" [[noreturn]] void norn_launch(const u64* original_stack) {
  Elf64_auxv_t* aux = copy_vectors(original_stack);
  asm volatile("mov %0, %%rsp; call *%1"
               :
               : "r"(VectorWriter::start()), "r"(&start_loader), "D"(aux)
               : "memory");
  __builtin_unreachable();
}

}  // namespace norn::machine

asm(".text; .globl _start; _start: mov %rsp, %rdi; call norn_launch");
