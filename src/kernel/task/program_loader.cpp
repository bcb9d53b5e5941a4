#include "kernel/task/program_loader.h"

#include <sys/mman.h>

#include <algorithm>

#include "kernel/fs/services.h"
#include "kernel/mm/address_space.h"
#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// The whole stack is mapped at once, which costs nothing until it is touched.
constexpr u64 kStackBytesMin = 512 * kKiB;
constexpr u64 kStackBytesMax = 64 * kGiB;
constexpr u64 kStaticPieHeap = 0x5555'5600'0000;
constexpr u64 kSignalStackBytesMin = 2048;
constexpr u64 kHasFsGsBase = 2;

// The strings and the vectors of pointers that go at the top of the stack.
class InitialStack {
 public:
  InitialStack(Task& task, const ProgramStart& start) {
    task.fill_random(strings_.data(), kRandomBytes);
    strings_.append("x86_64").push_back('\0');
    arguments_ = add(start.request.arguments);
    environment_ = add(start.request.environment);
    path_ = strings_.size();
    strings_.append(start.path).append(1 + sizeof(u64), '\0');
    base_ = AddressSpace::kStackTop - strings_.size();
  }

  u64 random_address() const { return base_; }
  u64 platform_address() const { return base_ + kRandomBytes; }
  u64 path_address() const { return base_ + path_; }

  Status write(AddressSpace& space) const {
    ProgramImage& image = space.image;
    std::vector<u64> words{arguments_.size() - 1};
    for (const std::vector<u64>* offsets : {&arguments_, &environment_}) {
      for (const u64 offset : *offsets) words.push_back(base_ + offset);
      words.back() = 0;
    }
    words.insert(words.end(), image.aux_vector.begin(), image.aux_vector.end());
    image.arguments = {base_ + arguments_.front(), base_ + arguments_.back()};
    image.environment = {base_ + environment_.front(), base_ + environment_.back()};
    image.initial_stack_pointer = align_down(base_ - words.size() * sizeof(u64), 16);
    TRY(space.memory().write(base_, strings_.data(), strings_.size()));
    return space.memory().write(image.initial_stack_pointer, words.data(),
                                words.size() * sizeof(u64));
  }

 private:
  static constexpr size_t kRandomBytes = 16;

  // Returns where each string starts, and then where the last ends.
  std::vector<u64> add(const std::vector<std::string>& list) {
    std::vector<u64> offsets{strings_.size()};
    for (const std::string& text : list) {
      strings_.append(text).push_back('\0');
      offsets.push_back(strings_.size());
    }
    return offsets;
  }

  std::string strings_ = std::string(kRandomBytes, '\0');
  std::vector<u64> arguments_;
  std::vector<u64> environment_;
  u64 path_ = 0;
  u64 base_ = 0;
};

// There is no vDSO: libraries then make the calls, which cost as little here.
std::vector<u64> make_aux_vector(const ElfFile& elf, const ElfFile::Loaded& program,
                                 u64 interpreter_base, const InitialStack& stack,
                                 const Credentials& who) {
  const bool secure = who.uid.real != who.uid.effective || who.gid.real != who.gid.effective;
  const std::initializer_list<std::pair<u64, u64>> entries{
      {AT_MINSIGSTKSZ, kSignalStackBytesMin},
      {AT_HWCAP, translator::hardware_capabilities()},
      {AT_PAGESZ, kPageSize},
      {AT_CLKTCK, kSecond / kClockTick},
      {AT_PHDR, program.headers},
      {AT_PHENT, sizeof(Elf64_Phdr)},
      {AT_PHNUM, elf.segment_count()},
      {AT_BASE, interpreter_base},
      {AT_FLAGS, 0},
      {AT_ENTRY, program.entry},
      {AT_UID, who.uid.real},
      {AT_EUID, who.uid.effective},
      {AT_GID, who.gid.real},
      {AT_EGID, who.gid.effective},
      {AT_SECURE, secure},
      {AT_RANDOM, stack.random_address()},
      {AT_HWCAP2, kHasFsGsBase},
      {AT_EXECFN, stack.path_address()},
      {AT_PLATFORM, stack.platform_address()},
      {AT_NULL, 0}};
  std::vector<u64> words;
  for (const auto& [type, value] : entries) words.insert(words.end(), {type, value});
  return words;
}

Result<std::optional<ElfFile>> read_interpreter(Task& task, const ElfFile& program) {
  if (program.interpreter().empty()) return std::nullopt;
  Result<ElfFile> elf =
      ElfFile::read(task, TRY(open_executable(task, Fd{AT_FDCWD}, program.interpreter(), 0)));
  if (!elf.ok()) return Errno{ELIBBAD};
  return std::optional(std::move(elf).value());
}

}  // namespace

Result<LoadedProgram> load_program(Task& task, const FilePtr& file, const ProgramStart& start) {
  const ElfFile elf = TRY(ElfFile::read(task, file));
  const std::optional<ElfFile> interpreter = TRY(read_interpreter(task, elf));

  auto space = std::make_shared<AddressSpace>(task.kernel());
  ProgramImage& image = space->image;
  image.executable = file;
  image.name_hash = hash64(file->link_name(task));

  std::vector<Range> tails;
  const ElfFile::Loaded program =
      TRY(elf.map(*space, interpreter ? AddressSpace::kPositionIndependentBase : 0, tails));
  const ElfFile::Loaded loader = interpreter ? TRY(interpreter->map(*space, 0, tails))
                                             : ElfFile::Loaded{.entry = program.entry};
  image.code = program.code;
  image.data = program.data;
  const u64 heap = !interpreter && program.bias != 0 ? kStaticPieHeap : program.end;
  image.heap = {heap, heap};

  const u64 stack_bytes =
      page_down(std::clamp(task.process().limit(RLIMIT_STACK), kStackBytesMin, kStackBytesMax));
  TRY(space->map(
      {.range = {AddressSpace::kStackTop - stack_bytes, AddressSpace::kStackTop},
       .protection = PROT_READ | PROT_WRITE | (elf.wants_executable_stack() ? PROT_EXEC : 0),
       .flags = Mapping::kStack | Mapping::kNoReserve},
      AddressSpace::Placement::kReplace));

  static constexpr std::array<u8, kPageSize> kZeros{};
  for (const Range tail : tails) space->memory().write_some(tail.start, kZeros.data(), tail.size());
  const InitialStack stack(task, start);
  image.aux_vector = make_aux_vector(elf, program, loader.bias, stack, start.credentials);
  if (!stack.write(*space).ok()) return Errno{E2BIG};
  return LoadedProgram{space, loader.entry};
}

}  // namespace norn::kernel
