#include "runner/thread_report.h"

#include <cxxabi.h>
#include <elfutils/libdwfl.h>

#include <list>

#include "kernel/mm/address_space.h"
#include "kernel/syscalls/dispatch.h"
#include "kernel/task/task.h"

namespace norn::runner {
namespace {

using namespace translator;
using kernel::Mapping;

constexpr size_t kFramesMax = 48;
// A larger file is left without symbols rather than copied.
constexpr u64 kModuleBytesMax = 512 * kMiB;

timeline::Frame locate(const kernel::AddressSpace& space, u64 address) {
  const Mapping* mapping = space.find(address);
  if (mapping == nullptr || mapping->backing == nullptr) return {"", address};
  return {mapping->backing->name, address - mapping->range.start + mapping->offset};
}

// Walks a guest's stack with libdw, which is shown the guest's files and memory, never the host's.
// libdw uses malloc, so all its calls must be made in one host process: that of the guest.
class Unwinder : Pinned {
 public:
  explicit Unwinder(const kernel::Task& task) : task_(task) {
    task.memory().load(kernel::GuestBytes{task.cpu.rip}).value_or(0);  // Moves us there.
    session_ = dwfl_begin(&kFileCallbacks);
    for (const auto& [end, mapping] : task.space().mappings()) add_module(mapping);
    dwfl_report_end(session_, nullptr, nullptr);
  }
  ~Unwinder() { dwfl_end(session_); }

  std::vector<timeline::Frame> walk() {
    if (dwfl_attach_state(session_, nullptr, task_.tid, &kThreadCallbacks, this)) {
      dwfl_getthread_frames(session_, task_.tid, add_frame, this);
    }
    return frames_;
  }

 private:
  struct Module {
    const kernel::Blob& blob;
    std::unique_ptr<u8, decltype(&std::free)> bytes{nullptr, std::free};
  };

  // A module is the run of mappings of one file, from the one that holds its header.
  void add_module(const Mapping& first) {
    if (first.backing == nullptr || first.backing->blob == nullptr || first.offset != 0 ||
        first.shared || first.backing->blob->size() > kModuleBytesMax) {
      return;
    }
    const kernel::AddressSpace::Mappings& all = task_.space().mappings();
    u64 end = first.range.end;
    for (auto next = all.upper_bound(end); next != all.end(); ++next) {
      const Mapping& mapping = next->second;
      if (mapping.backing == nullptr || mapping.backing->blob != first.backing->blob) break;
      end = mapping.range.end;
    }
    void** module_data = nullptr;
    Dwfl_Module* module =
        dwfl_report_module(session_, first.backing->name.c_str(), first.range.start, end);
    dwfl_module_info(module, &module_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    if (module_data != nullptr) *module_data = &modules_.emplace_back(Module{*first.backing->blob});
  }

  static int find_elf(Dwfl_Module* /*module*/, void** data, const char* /*name*/,
                      Dwarf_Addr /*base*/, char** /*file_name*/, Elf** elf) {
    Module& module = *static_cast<Module*>(*data);
    module.bytes.reset(static_cast<u8*>(std::malloc(module.blob.size())));
    module.blob.read(0, {module.bytes.get(), module.blob.size()});
    *elf = elf_memory(reinterpret_cast<char*>(module.bytes.get()), module.blob.size());
    return -1;
  }

  static pid_t next_thread(Dwfl* /*session*/, void* self, void** thread) {
    return std::exchange(*thread, self) == nullptr ? static_cast<Unwinder*>(self)->task_.tid : 0;
  }

  static bool read_word(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* self) {
    return static_cast<Unwinder*>(self)->task_.memory().read(address, word, sizeof *word).ok();
  }

  static bool set_registers(Dwfl_Thread* thread, void* self) {
    const Cpu& cpu = static_cast<Unwinder*>(self)->task_.cpu;
    const auto& r = cpu.regs;
    const std::array<Dwarf_Word, 17> in_dwarf_order{
        r[kRax], r[kRdx], r[kRcx], r[kRbx], r[kRsi], r[kRdi], r[kRbp], r[kRsp], r[kR8],
        r[kR9],  r[kR10], r[kR11], r[kR12], r[kR13], r[kR14], r[kR15], cpu.rip};
    return dwfl_thread_state_registers(thread, 0, in_dwarf_order.size(), in_dwarf_order.data());
  }

  static int add_frame(Dwfl_Frame* frame, void* data) {
    Unwinder& self = *static_cast<Unwinder*>(data);
    Dwarf_Addr pc = 0;
    bool is_exact = false;
    if (!dwfl_frame_pc(frame, &pc, &is_exact)) return DWARF_CB_ABORT;
    if (!is_exact) --pc;  // A return address may already belong to the next function.
    timeline::Frame& added = self.frames_.emplace_back(locate(self.task_.space(), pc));
    Dwfl_Module* module = dwfl_addrmodule(self.session_, pc);
    if (const char* name = module == nullptr ? nullptr : dwfl_module_addrname(module, pc)) {
      added.symbol = demangle(name);
    }
    int line = 0;
    if (const char* file = dwfl_lineinfo(dwfl_module_getsrc(module, pc), nullptr, &line, nullptr,
                                         nullptr, nullptr)) {
      added.source = std::string(file) + ':' + std::to_string(line);
    }
    return self.frames_.size() < kFramesMax ? DWARF_CB_OK : DWARF_CB_ABORT;
  }

  static std::string demangle(const char* name) {
    const std::unique_ptr<char, decltype(&std::free)> plain(
        std::string_view(name).starts_with("_Z")
            ? abi::__cxa_demangle(name, nullptr, nullptr, nullptr)
            : nullptr,
        std::free);
    return plain != nullptr ? plain.get() : name;
  }

  static int find_no_debug_file(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/,
                                Dwarf_Addr /*base*/, const char* /*file*/, const char* /*link*/,
                                GElf_Word /*checksum*/, char** /*found*/) {
    return -1;
  }

  static constexpr Dwfl_Callbacks kFileCallbacks{.find_elf = find_elf,
                                                 .find_debuginfo = find_no_debug_file};
  static constexpr Dwfl_Thread_Callbacks kThreadCallbacks{
      .next_thread = next_thread, .memory_read = read_word, .set_initial_registers = set_registers};

  const kernel::Task& task_;
  Dwfl* session_ = nullptr;
  std::list<Module> modules_;
  std::vector<timeline::Frame> frames_;
};

}  // namespace

timeline::ThreadReport report_thread(const kernel::Task& task, bool unwind) {
  timeline::ThreadReport report{task.process().pid, task.tid, task.name, "running"};
  if (task.current_call >= 0) report.state = kernel::syscall_name(task.current_call);
  if (task.state == kernel::Task::State::kStopped) report.state = "stopped";
  if (task.shared_space == nullptr) return report;
  if (unwind) report.stack = Unwinder(task).walk();
  if (report.stack.empty()) report.stack = {locate(task.space(), task.cpu.rip)};
  return report;
}

}  // namespace norn::runner
