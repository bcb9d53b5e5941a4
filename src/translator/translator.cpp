#include "translator/translator.h"

#include "base/heap_scope.h"
#include "translator/dispatcher.h"

namespace norn::translator {
namespace {

class CachingTranslator final : public Translator {
 public:
  CachingTranslator(std::span<u8> arena, Observer& observer, bool coverage)
      : cache_(arena, observer, coverage), dispatcher_(cache_, observer) {}

  std::unique_ptr<SpaceCode> create_space(CodeSource& source) override {
    const HeapScope heap(Heap::kCache);
    return std::make_unique<Space>(cache_, source);
  }

  // Each run sets up all that it needs.

  Exit run(SpaceCode& space, Cpu& cpu, const RunOptions& options) override {
    const HeapScope heap(Heap::kCache);
    return dispatcher_.run(static_cast<Space&>(space), cpu, options);
  }

  void set_stops(std::span<const Location> stops) override {
    const HeapScope heap(Heap::kCache);
    cache_.set_stops(stops);
  }

  std::optional<Access> splittable_access(SpaceCode& space, const Cpu& cpu) override {
    const HeapScope heap(Heap::kCache);
    std::array<u8, kInstructionBytesMax> bytes;
    const size_t size = static_cast<Space&>(space).fetch(cpu.rip, bytes);
    Instruction instruction;
    if (!decode(cpu.rip, std::span(bytes).first(size), instruction)) return std::nullopt;
    for (const MemoryOperand& operand : memory_operands(instruction)) {
      if (!operand.reads || !operand.writes || operand.atomic || !operand.exact) continue;
      return Access{.pc = cpu.rip,
                    .address = evaluate(operand.address, cpu),
                    .size = operand.size,
                    .reads = true,
                    .writes = true};
    }
    return std::nullopt;
  }

  bool raise_fault(const siginfo_t& info, ucontext_t& context) override {
    return dispatcher_.raise_fault(info, context);
  }

  bool retry_code_write(u64 page, ucontext_t& context) override {
    const HeapScope heap(Heap::kCache);
    return dispatcher_.retry_code_write(page, context);
  }

 private:
  CodeCache cache_;
  Dispatcher dispatcher_;
};

}  // namespace

std::unique_ptr<Translator> Translator::create(std::span<u8> arena, Observer& observer,
                                               bool coverage) {
  const HeapScope heap(Heap::kCache);
  return std::make_unique<CachingTranslator>(arena, observer, coverage);
}

}  // namespace norn::translator
