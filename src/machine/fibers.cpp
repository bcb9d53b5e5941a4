#include "machine/fibers.h"

#include <boost/context/detail/fcontext.hpp>
#include <cstring>

#include "base/check.h"
#include "machine/host_memory.h"

namespace norn::machine {
namespace {

namespace fcontext = boost::context::detail;

// The odd page keeps the tops of the stacks out of one another's cache sets.
constexpr u64 kStackBytes = 256 * kKiB + kPageSize;

}  // namespace

Fibers::Fibers(std::vector<void*>& contexts)
    : contexts_(contexts), stacks_(address_of(map_shared(kFibersMax * kStackBytes).data())) {}

u64 Fibers::stack_top(size_t id) const { return stacks_ + (id + 1) * kStackBytes; }

void Fibers::create(FiberId id, void (*entry)(void*), void* argument) {
  NORN_CHECK(static_cast<size_t>(id) < kFibersMax);
  struct Start {
    Fibers* fibers;
    void (*entry)(void*);
    void* argument;
  } start{this, entry, argument};
  // The fiber runs just long enough to take its arguments onto its own stack.
  const auto first_frame = [](fcontext::transfer_t creator) {
    const Start own = *static_cast<Start*>(creator.data);
    void* resumer = fcontext::jump_fcontext(creator.fctx, nullptr).fctx;
    own.fibers->context(own.fibers->previous_) = resumer;
    own.entry(own.argument);
  };
  void* fresh = fcontext::make_fcontext(pointer_to(stack_top(static_cast<size_t>(id))), kStackBytes,
                                        first_frame);
  context(id) = fcontext::jump_fcontext(fresh, &start).fctx;
}

void Fibers::switch_to(FiberId id) {
  previous_ = running_;
  running_ = id;
  void* resumer = fcontext::jump_fcontext(context(id), nullptr).fctx;
  context(previous_) = resumer;
}

void Fibers::capture(PageTable& pages) const {
  for (size_t id = 0; id < contexts_.size(); ++id) {
    if (contexts_[id] == nullptr) continue;
    for (u64 page = page_down(address_of(contexts_[id])); page < stack_top(id); page += kPageSize) {
      pages.update(page - stacks_, pointer_to(page));
    }
  }
}

void Fibers::restore(const PageTable& pages) const {
  for (size_t id = 0; id < contexts_.size(); ++id) {
    if (contexts_[id] == nullptr) continue;
    for (u64 at = address_of(contexts_[id]); at < stack_top(id); at = page_down(at) + kPageSize) {
      std::memcpy(pointer_to(at), pages.data(page_down(at) - stacks_) + at % kPageSize,
                  kPageSize - at % kPageSize);
    }
  }
}

}  // namespace norn::machine
