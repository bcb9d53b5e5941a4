#include "fake_machine.h"

#include <sys/mman.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstring>

#include "base/check.h"

namespace norn {
namespace {

namespace fcontext = boost::context::detail;

// The real machine's, with room for the sanitizer's red zones.
constexpr size_t kStackBytes = 512 * kKiB;

// Calls `copy(page bytes, offset in the caller's buffer, count)` for each page of the range.
template <class Pages, class Copy>
void by_page(Pages& pages, u64 start, size_t size, Copy copy) {
  for (size_t done = 0; done < size;) {
    const u64 at = start + done;
    const size_t count = std::min(size - done, kPageSize - at % kPageSize);
    copy(&pages[page_down(at)][at % kPageSize], done, count);
    done += count;
  }
}

template <class Pages>
void copy_out(Pages& pages, u64 start, void* out, size_t size) {
  by_page(pages, start, size, [&](u8* bytes, size_t done, size_t count) {
    std::memcpy(static_cast<u8*>(out) + done, bytes, count);
  });
}

template <class Pages>
void copy_in(Pages& pages, u64 start, const void* in, size_t size) {
  by_page(pages, start, size, [&](u8* bytes, size_t done, size_t count) {
    std::memcpy(bytes, static_cast<const u8*>(in) + done, count);
  });
}

}  // namespace

void FakeMachine::erase(Pages& pages, Range range) {
  pages.erase(pages.lower_bound(range.start), pages.lower_bound(range.end));
}

machine::SpaceId FakeMachine::create_space(const machine::Layout& layout) {
  return spaces_.emplace(SpaceId{++last_id_}, Space{&layout}).first->first;
}

machine::SpaceId FakeMachine::copy_space(SpaceId parent, const machine::Layout& layout) {
  return spaces_.emplace(SpaceId{++last_id_}, Space{&layout, spaces_.at(parent).pages})
      .first->first;
}

size_t FakeMachine::accessible(SpaceId space, u64 address, size_t size, int protection) const {
  size_t done = 0;
  while (done < size) {
    const auto region = spaces_.at(space).layout->region_at(address + done);
    if (!region || (region->protection & protection) == 0) break;
    done = std::min(size, region->range.end - address);
  }
  return done;
}

size_t FakeMachine::read(SpaceId space, u64 address, void* out, size_t size) {
  size = accessible(space, address, size, PROT_READ | PROT_WRITE);
  copy_out(spaces_.at(space).pages, address, out, size);
  return size;
}

size_t FakeMachine::write(SpaceId space, u64 address, const void* in, size_t size) {
  size = accessible(space, address, size, PROT_WRITE);
  copy_in(spaces_.at(space).pages, address, in, size);
  return size;
}

machine::BlobId FakeMachine::create_blob(ContentId base, u64 size) {
  const BlobId id{++last_id_};
  resize_blob(blobs_.emplace(id, Blob{}).first->first, size);
  if (base != kNoContent) write_blob(id, 0, host_content);
  return id;
}

void FakeMachine::resize_blob(BlobId blob, u64 size) {
  NORN_CHECK(size <= machine::kBlobBytesMax);
  blobs_.at(blob).size = size;
}

void FakeMachine::read_blob(BlobId blob, u64 offset, std::span<u8> out) {
  NORN_CHECK(offset + out.size() <= blobs_.at(blob).size);
  copy_out(blobs_.at(blob).pages, offset, out.data(), out.size());
}

void FakeMachine::write_blob(BlobId blob, u64 offset, std::span<const u8> in) {
  NORN_CHECK(offset + in.size() <= blobs_.at(blob).size);
  copy_in(blobs_.at(blob).pages, offset, in.data(), in.size());
}

void FakeMachine::zero_blob(BlobId blob, Range range) {
  NORN_CHECK(range.end <= blobs_.at(blob).size);
  erase(blobs_.at(blob).pages, range);
}

translator::Exit FakeMachine::run(SpaceId space, translator::Cpu& cpu,
                                  const translator::RunOptions& /*options*/) {
  prepare_call(space, cpu);
  return {translator::Exit::Reason::kSyscall, 1};
}

machine::FiberId FakeMachine::create_fiber(void (*entry)(void*), void* argument) {
  const FiberId id{++last_id_};
  Fiber& fiber = fibers_[id] = {entry, argument, std::unique_ptr<u8[]>(new u8[kStackBytes])};
  fiber.context = fcontext::make_fcontext(
      &fiber.stack[kStackBytes], kStackBytes, [](fcontext::transfer_t from) {
        FakeMachine& self = *static_cast<FakeMachine*>(from.data);
        self.fibers_[self.previous_].context = from.fctx;
        const Fiber& own = self.fibers_.at(self.running_);
        own.entry(own.argument);
      });
  return id;
}

void FakeMachine::switch_to(FiberId fiber) {
  previous_ = std::exchange(running_, fiber);
  void* resumer = fcontext::jump_fcontext(fibers_.at(fiber).context, this).fctx;
  fibers_[previous_].context = resumer;
}

}  // namespace norn
