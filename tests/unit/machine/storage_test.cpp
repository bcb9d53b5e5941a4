#include <gtest/gtest.h>

#include <algorithm>
#include <map>

#include "base/random.h"
#include "machine/blobs.h"
#include "machine/host_memory.h"
#include "machine/shared_heap.h"

namespace norn::machine {
namespace {

using Model = std::map<u64, u8>;

Model contents_of(const PageTable& table) {
  Model seen;
  table.for_each({0, UINT64_MAX},
                 [&](u64 address, PageId page) { seen[address] = *table.store().data(page); });
  return seen;
}

TEST(PageTable, CopiesStayIndependentAndDifferencesAreExact) {
  PageStore store;
  Random random(1);
  {
    std::vector<std::pair<PageTable, Model>> versions(8, {PageTable(store), {}});
    const auto address = [&] { return page_down(random.below(u64{1} << random.between(13, 47))); };
    for (int step = 0; step < 5000; ++step) {
      auto& [table, model] = versions[random.below(versions.size())];
      const auto other = versions[random.below(versions.size())];
      const u64 at = address();
      if (random.one_in(20)) {
        std::tie(table, model) = other;
      } else if (random.one_in(10)) {
        const u64 end = at + address();
        table.erase({at, end});
        model.erase(model.lower_bound(at), model.lower_bound(end));
      } else {
        const std::array<u8, kPageSize> page{static_cast<u8>(random.between(1, 5))};
        EXPECT_EQ(table.update(at, page.data()), std::exchange(model[at], page[0]) != page[0]);
      }
      ASSERT_EQ(contents_of(table), model);
      ASSERT_EQ(table.page_count(), model.size());

      Model patched = model;
      table.for_each_difference(other.first, [&](u64 changed, PageId page) {
        EXPECT_NE(table.get(changed), page);
        patched[changed] = page == 0 ? 0 : *store.data(page);
      });
      std::erase_if(patched, [](const auto& entry) { return entry.second == 0; });
      ASSERT_EQ(patched, other.second);
    }
    EXPECT_LE(store.used_bytes() - store.index_bytes, 5 * kPageSize)
        << "equal pages are stored once";
  }
  EXPECT_EQ(store.used_bytes(), 0);
}

// Through writes, mappings, resizing and restores, and starting from a host file or from zeros.
class BlobModel {
 public:
  explicit BlobModel(u64 seed) : random_(seed) {
    constexpr ContentId kHostFile = 5;
    blobs_.contents.add(kHostFile, "/bin/sh");
    bytes_.resize(10'000);
    if (seed % 2 == 0) blobs_.contents.read(kHostFile, 0, bytes_);
    blobs_.create(kBlob, seed % 2 == 0 ? kHostFile : kNoContent, bytes_.size());
  }

  void step() {
    const u64 start = random_.below(bytes_.size());
    const std::span<u8> part =
        std::span(bytes_).subspan(start, random_.between(1, bytes_.size() - start));
    switch (random_.below(8)) {
      case 0:
        std::ranges::fill(part, 0);
        return blobs_.zero(kBlob, {start, start + part.size()});
      case 1:
        bytes_.resize(random_.between(1, random_.one_in(20) ? 2 * kMiB : 40'000));
        return blobs_.resize(kBlob, bytes_.size());
      case 2:
        return saved_.push_back({blobs_.capture(), bytes_});
      case 3:
        return restore_any();
      case 4:
        return write_through_mapping(start, part);
      default:
        random_.fill(part.data(), part.size());
        return blobs_.write(kBlob, start, part);
    }
  }

  bool agrees() {
    std::vector<u8> seen(bytes_.size(), 0xff);
    blobs_.read(kBlob, 0, seen);
    return seen == bytes_;
  }

 private:
  static constexpr BlobId kBlob{1};

  void restore_any() {
    if (saved_.empty()) return;
    const auto& [versions, bytes] = saved_[random_.below(saved_.size())];
    blobs_.restore(versions);
    bytes_ = bytes;
  }

  void write_through_mapping(u64 start, std::span<u8> part) {
    blobs_.note_change(kBlob);
    const BlobView view = blobs_.view(kBlob, true);
    auto* mapped = static_cast<u8*>(mmap(nullptr, view.size, PROT_READ | PROT_WRITE, MAP_SHARED,
                                         blobs_.descriptor(view), static_cast<off_t>(view.offset)));
    EXPECT_TRUE(std::equal(bytes_.begin(), bytes_.end(), mapped));
    EXPECT_TRUE(std::none_of(mapped + bytes_.size(), mapped + view.size, std::identity{}));
    random_.fill(part.data(), part.size());
    std::ranges::copy(part, mapped + start);
    munmap(mapped, view.size);
  }

  Random random_;
  PageStore store_;
  Blobs blobs_{store_};
  std::vector<u8> bytes_;
  std::vector<std::pair<Blobs::Versions, std::vector<u8>>> saved_;
};

TEST(Blobs, FollowAModel) {
  for (u64 seed = 0; seed < 40; ++seed) {
    BlobModel model(seed);
    for (int step = 0; step < 150; ++step) {
      model.step();
      ASSERT_TRUE(model.agrees()) << "seed " << seed << ", step " << step;
    }
  }
}

TEST(SharedHeap, BlocksAreAlignedApartAndReused) {
  SharedHeap& heap = SharedHeap::create(map_shared(kGiB));
  u64 used_by_first_round = 0;
  for (int round = 0; round < 2; ++round) {
    Random random(3);
    std::vector<std::span<u8>> blocks;
    for (int i = 0; i < 3000; ++i) {
      const size_t size = random.log_between(1, 100'000);
      const size_t alignment = size_t{8} << random.below(5);
      blocks.emplace_back(static_cast<u8*>(heap.allocate(size, alignment)), size);
      ASSERT_EQ(address_of(blocks.back().data()) % alignment, 0);
      std::ranges::fill(blocks.back(), static_cast<u8>(i));
    }
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(std::ranges::count(blocks[i], static_cast<u8>(i)), blocks[i].size());
      heap.release(blocks[i].data());
    }
    if (round == 0) used_by_first_round = heap.used().size();
  }
  EXPECT_EQ(heap.used().size(), used_by_first_round);
}

}  // namespace
}  // namespace norn::machine
