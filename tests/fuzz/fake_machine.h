#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "machine/machine.h"

namespace norn {

// A machine in one ordinary process, whose guests do nothing but make the calls they are told to.
class FakeMachine final : public machine::Machine {
 public:
  using SpaceId = machine::SpaceId;
  using BlobId = machine::BlobId;
  using FiberId = machine::FiberId;

  // Sets the registers for the next call.
  std::function<void(SpaceId, translator::Cpu&)> prepare_call;

  SpaceId create_space(const machine::Layout& layout) override;
  SpaceId copy_space(SpaceId parent, const machine::Layout& layout) override;
  void destroy_space(SpaceId space) override { spaces_.erase(space); }
  void unmap(SpaceId space, Range range) override { erase(spaces_.at(space).pages, range); }
  void discard(SpaceId space, Range range) override { unmap(space, range); }
  void protect(SpaceId /*space*/, Range /*range*/, int /*protection*/) override {}
  void move(SpaceId space, Range from, u64 /*to*/) override { unmap(space, from); }
  size_t read(SpaceId space, u64 address, void* out, size_t size) override;
  size_t write(SpaceId space, u64 address, const void* in, size_t size) override;

  BlobId create_blob(ContentId base, u64 size) override;
  void destroy_blob(BlobId blob) override { blobs_.erase(blob); }
  void resize_blob(BlobId blob, u64 size) override;
  void read_blob(BlobId blob, u64 offset, std::span<u8> out) override;
  void write_blob(BlobId blob, u64 offset, std::span<const u8> in) override;
  void zero_blob(BlobId blob, Range range) override;
  void alias_blob(BlobId /*blob*/) override {}

  bool uses_more_than(u64 /*limit_bytes*/) override { return false; }
  u64 private_bytes(SpaceId /*space*/) override { return 0; }

  translator::Exit run(SpaceId space, translator::Cpu& cpu,
                       const translator::RunOptions& options) override;
  std::optional<translator::Access> splittable_access(SpaceId /*space*/,
                                                      const translator::Cpu& /*cpu*/) override {
    return std::nullopt;
  }
  Location location_of(SpaceId /*space*/, u64 address) override { return {kNoContent, address}; }
  void set_stops(std::span<const Location> /*stops*/) override {}

  FiberId create_fiber(void (*entry)(void*), void* argument) override;
  void destroy_fiber(FiberId fiber) override { fibers_.erase(fiber); }
  void switch_to(FiberId fiber) override;

  std::vector<u8> host_content;  // What any blob with a base starts as.

 private:
  using Pages = std::map<u64, std::array<u8, kPageSize>>;
  struct Space {
    const machine::Layout* layout;
    Pages pages;
  };
  struct Blob {
    u64 size;
    Pages pages;
  };
  struct Fiber {
    void (*entry)(void*) = nullptr;
    void* argument = nullptr;
    std::unique_ptr<u8[]> stack;
    void* context = nullptr;
  };

  static void erase(Pages& pages, Range range);
  size_t accessible(SpaceId space, u64 address, size_t size, int protection) const;

  u32 last_id_ = 0;
  std::map<SpaceId, Space> spaces_;
  std::map<BlobId, Blob> blobs_;
  std::map<FiberId, Fiber> fibers_;
  FiberId running_ = FiberId::kDriver;
  FiberId previous_ = FiberId::kDriver;
};

}  // namespace norn
