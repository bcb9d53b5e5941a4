#include "machine/host_machine.h"

#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "machine/confinement.h"
#include "machine/fibers.h"
#include "machine/host_memory.h"
#include "machine/shared_heap.h"
#include "machine/spaces.h"

namespace norn::machine {

struct Snapshot {
  PageTable heap;
  u64 heap_bytes = 0;
  PageTable stacks;
  Spaces::Pages spaces;
  Blobs::Versions blobs;
};

namespace {

constexpr u64 kCodeArenaBytes = kGiB;

// Hands out small numbers from 1, and takes them back.
class Ids {
 public:
  u32 take() {
    if (free_.empty()) return ++highest_;
    const u32 id = free_.back();
    free_.pop_back();
    return id;
  }
  template <class Id>
  void give_back(Id id) {
    free_.push_back(static_cast<u32>(id));
  }

 private:
  u32 highest_ = 0;
  std::vector<u32> free_;
};

// The machine's own part of the state heap.
struct MachineState {
  Ids space_ids;
  Ids blob_ids;
  Ids fiber_ids;
  std::vector<const Layout*> layouts;
  std::vector<void*> fiber_contexts;
  std::vector<Location> stops;
};

template <class T>
T& grow_to(std::vector<T>& items, u32 index) {
  if (index >= items.size()) items.resize(index + 1);
  return items[index];
}

// Callers have the state heap in scope, which suits `state_`; all else here is cache.
class RealMachine final : public HostMachine {
 public:
  RealMachine(MachineState& state, translator::Observer& observer, bool coverage)
      : state_(state),
        translator_(translator::Translator::create(
            map_shared(kCodeArenaBytes, PROT_READ | PROT_WRITE | PROT_EXEC), observer, coverage)),
        blobs_(store_),
        spaces_(state.layouts, processes, store_, blobs_, *translator_),
        fibers_(state.fiber_contexts),
        heap_pages_(store_),
        stack_pages_(store_) {}

  SpaceId create_space(const Layout& layout) override {
    const SpaceId id = register_space(layout);
    const HeapScope scope(Heap::kCache);
    spaces_.create(id, PageTable(store_));
    return id;
  }

  SpaceId copy_space(SpaceId parent, const Layout& layout) override {
    const SpaceId id = register_space(layout);
    const HeapScope scope(Heap::kCache);
    spaces_.create(id, spaces_.capture(parent));
    return id;
  }

  void destroy_space(SpaceId space) override {
    state_.layouts[static_cast<size_t>(space)] = nullptr;
    state_.space_ids.give_back(space);
    const HeapScope scope(Heap::kCache);
    spaces_.destroy(space);
  }

  void unmap(SpaceId space, Range range) override {
    const HeapScope scope(Heap::kCache);
    if (PageTable* pages = spaces_.dormant_pages(space)) return pages->erase(range);
    spaces_.enter(space).unmap(range);
  }

  void discard(SpaceId space, Range range) override {
    const HeapScope scope(Heap::kCache);
    if (PageTable* pages = spaces_.dormant_pages(space)) return pages->erase(range);
    spaces_.enter(space).discard(range);
  }

  void protect(SpaceId space, Range range, int protection) override {
    const HeapScope scope(Heap::kCache);
    if (spaces_.dormant_pages(space) == nullptr) spaces_.enter(space).protect(range, protection);
  }

  void move(SpaceId space, Range from, u64 to) override {
    const HeapScope scope(Heap::kCache);
    spaces_.enter(space).move(from, to);
  }

  size_t read(SpaceId space, u64 address, void* out, size_t size) override {
    const HeapScope scope(Heap::kCache);
    spaces_.enter(space);
    return copy_guest_bytes(out, pointer_to(address), size, address);
  }

  size_t write(SpaceId space, u64 address, const void* in, size_t size) override {
    const HeapScope scope(Heap::kCache);
    spaces_.enter(space);
    return copy_guest_bytes(pointer_to(address), in, size, address);
  }

  BlobId create_blob(ContentId base, u64 size) override {
    const BlobId id{state_.blob_ids.take()};
    const HeapScope scope(Heap::kCache);
    blobs_.create(id, base, size);
    return id;
  }

  void destroy_blob(BlobId blob) override {
    state_.blob_ids.give_back(blob);
    const HeapScope scope(Heap::kCache);
    blobs_.destroy(blob);
  }

  void resize_blob(BlobId blob, u64 size) override {
    const HeapScope scope(Heap::kCache);
    blobs_.resize(blob, size);
  }

  void read_blob(BlobId blob, u64 offset, std::span<u8> out) override {
    const HeapScope scope(Heap::kCache);
    blobs_.read(blob, offset, out);
  }

  void write_blob(BlobId blob, u64 offset, std::span<const u8> in) override {
    const HeapScope scope(Heap::kCache);
    blobs_.write(blob, offset, in);
  }

  void zero_blob(BlobId blob, Range range) override {
    const HeapScope scope(Heap::kCache);
    blobs_.zero(blob, range);
  }

  void alias_blob(BlobId blob) override {
    const HeapScope scope(Heap::kCache);
    blobs_.note_change(blob);
  }

  bool uses_more_than(u64 limit_bytes) override {
    const HeapScope scope(Heap::kCache);
    return spaces_.uses_more_than(limit_bytes);
  }

  u64 private_bytes(SpaceId space) override {
    const HeapScope scope(Heap::kCache);
    return spaces_.private_bytes(space);
  }

  translator::Exit run(SpaceId space, translator::Cpu& cpu,
                       const translator::RunOptions& options) override {
    const HeapScope scope(Heap::kCache);
    return translator_->run(spaces_.enter(space).code(), cpu, options);
  }

  std::optional<translator::Access> splittable_access(SpaceId space,
                                                      const translator::Cpu& cpu) override {
    const HeapScope scope(Heap::kCache);
    return translator_->splittable_access(spaces_.enter(space).code(), cpu);
  }

  Location location_of(SpaceId space, u64 address) override {
    const HeapScope scope(Heap::kCache);
    const auto code = spaces_.enter(space).code_at(address);
    if (!code || code->kind != translator::CodeRegion::Kind::kFile) return {kNoContent, address};
    return {code->content, address - code->range.start + code->offset};
  }

  void set_stops(std::span<const Location> stops) override {
    state_.stops.assign(stops.begin(), stops.end());
    const HeapScope scope(Heap::kCache);
    translator_->set_stops(stops);
  }

  FiberId create_fiber(void (*entry)(void*), void* argument) override {
    const u32 id = state_.fiber_ids.take();
    grow_to(state_.fiber_contexts, id);
    fibers_.create(FiberId{id}, entry, argument);
    return FiberId{id};
  }

  void destroy_fiber(FiberId fiber) override {
    state_.fiber_contexts[static_cast<size_t>(fiber)] = nullptr;
    state_.fiber_ids.give_back(fiber);
  }

  void switch_to(FiberId fiber) override { fibers_.switch_to(fiber); }

  void go_home() override { processes.go_home(); }

  void add_content(ContentId content, std::string_view host_path) override {
    const HeapScope scope(Heap::kCache);
    blobs_.contents.add(content, host_path);
  }

  std::shared_ptr<const Snapshot> snapshot() override {
    const HeapScope scope(Heap::kCache);
    Spaces::Pages spaces = spaces_.capture();
    go_home();
    const Range heap = shared_heaps.state->used();
    for (u64 offset = 0; offset < heap.size(); offset += kPageSize) {
      heap_pages_.update(offset, pointer_to(heap.start + offset));
    }
    fibers_.capture(stack_pages_);
    return std::make_shared<Snapshot>(
        Snapshot{heap_pages_, heap.size(), stack_pages_, std::move(spaces), blobs_.capture()});
  }

  void restore(const Snapshot& snapshot) override {
    const HeapScope scope(Heap::kCache);
    const Range heap = shared_heaps.state->used();
    snapshot.heap.for_each({0, snapshot.heap_bytes}, [&](u64 offset, PageId page) {
      std::memcpy(pointer_to(heap.start + offset), store_.data(page), kPageSize);
    });
    if (heap.size() > snapshot.heap_bytes) {
      std::memset(pointer_to(heap.start + snapshot.heap_bytes), 0,
                  heap.size() - snapshot.heap_bytes);
    }
    heap_pages_ = snapshot.heap;
    stack_pages_ = snapshot.stacks;
    fibers_.restore(snapshot.stacks);
    blobs_.restore(snapshot.blobs);
    spaces_.restore(snapshot.spaces);
    translator_->set_stops(state_.stops);
    go_home();
  }

  u64 stored_bytes() const override { return store_.used_bytes(); }

  HostProcesses processes;

 private:
  SpaceId register_space(const Layout& layout) {
    const u32 id = state_.space_ids.take();
    grow_to(state_.layouts, id) = &layout;
    return SpaceId{id};
  }

  MachineState& state_;
  PageStore store_;
  std::unique_ptr<translator::Translator> translator_;
  Blobs blobs_;
  Spaces spaces_;
  Fibers fibers_;
  // As last captured or restored, so that the next snapshot shares what has not changed.
  PageTable heap_pages_;
  PageTable stack_pages_;
};

}  // namespace

void HostMachine::start(const std::function<translator::Observer&()>& make_observer, bool coverage,
                        const std::function<void(HostMachine&)>& body) {
  if (!kWindow.contains(address_of(&errno))) fail("a worker must be started by norn's launcher");
  create_shared_heaps();
  current_heap = Heap::kState;
  auto* state = new MachineState;
  current_heap = Heap::kCache;
  auto* machine = new RealMachine(*state, make_observer(), coverage);
  current_heap = Heap::kPrivate;
  install_fault_handler();
  machine->processes.start([&] {
    confine_worker();
    body(*machine);
  });
}

}  // namespace norn::machine
