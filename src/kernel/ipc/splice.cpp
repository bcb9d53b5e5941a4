#include "kernel/ipc/splice.h"

#include <algorithm>

#include "kernel/task/task.h"

namespace norn::kernel {
namespace {

// Memory for bytes in transit. A sleeping call holds it, so it is charged for.
class Staging {
 public:
  static Result<Staging> create(Task& task, size_t size) {
    return Staging(TRY(Charge::take(task.kernel(), size, ENOMEM)));
  }
  explicit Staging(Charge charge)
      : charge_(std::move(charge)), bytes_(std::make_unique_for_overwrite<u8[]>(size())) {}

  size_t size() const { return charge_.bytes(); }
  IoBuffer first(size_t count) { return IoBuffer({bytes_.get(), std::min(count, size())}); }

 private:
  Charge charge_;
  std::unique_ptr<u8[]> bytes_;
};

Result<size_t> read_from(Task& task, const SpliceEnd& from, IoBuffer out) {
  return from.file.read(task, out, {from.offset, from.file.nonblocking()});
}

void advance(SpliceEnd& end, size_t count) {
  if (end.offset) *end.offset += count;
}

Result<size_t> write_to(Task& task, SpliceEnd& to, IoBuffer in) {
  const size_t count = TRY(to.file.write(task, in, {to.offset, to.file.nonblocking()}));
  advance(to, count);
  return count;
}

Result<size_t> fill(Pipe& pipe, IoBuffer in) {
  if (in.remaining() == 0) return 0;
  return pipe.fill(in, in.remaining(), Pipe::Framing::kSpliced);
}

Result<size_t> peek(const Pipe& pipe, IoBuffer out) {
  return pipe.bytes().peek(out, 0, out.remaining());
}

}  // namespace

Result<size_t> splice_between_pipes(Task& task, Pipe& from, Pipe& to, size_t size, bool nonblocking,
                                    bool keeps_source) {
  if (&from == &to) return Errno{EINVAL};
  // While it waits for room, another reader may take the bytes.
  do {
    TRY(from.await_bytes(task, nonblocking));
    if (from.bytes().empty()) return 0;
    TRY(to.await_room(task, nonblocking));
  } while (from.bytes().empty() || from.is_draining());
  Staging staging =
      TRY(Staging::create(task, std::min({size, from.bytes().size(), to.room_bytes()})));
  const size_t count = TRY(fill(to, staging.first(TRY(peek(from, staging.first(size))))));
  if (!keeps_source) from.consume(count);
  return count;
}

Result<size_t> splice_from_pipe(Task& task, Pipe& from, SpliceEnd& to, size_t size,
                                bool nonblocking) {
  TRY(from.await_bytes(task, nonblocking));
  if (from.bytes().empty()) return 0;
  Staging staging = TRY(Staging::create(task, std::min(size, from.bytes().size())));
  const size_t count = TRY(peek(from, staging.first(size)));
  from.set_draining(true);
  const Result<size_t> written = write_to(task, to, staging.first(count));
  from.consume(written.value_or(0));
  from.set_draining(false);
  return written;
}

Result<size_t> splice_to_pipe(Task& task, SpliceEnd& from, Pipe& to, size_t size,
                              bool nonblocking) {
  TRY(to.await_room(task, nonblocking));
  Staging staging = TRY(Staging::create(task, std::min(size, to.room_bytes())));
  const size_t count = TRY(read_from(task, from, staging.first(size)));
  advance(from, TRY(fill(to, staging.first(count))));
  return count;
}

Result<size_t> splice_between_files(Task& task, SpliceEnd& from, SpliceEnd& to, size_t size) {
  // What Linux moves at a time: one pipe's worth.
  constexpr size_t kChunkBytes = 64 * kKiB;
  Staging staging = TRY(Staging::create(task, std::min(size, kChunkBytes)));
  size_t done = 0;
  while (done < size) {
    Result<size_t> count = read_from(task, from, staging.first(size - done));
    if (!count.ok()) return partial(done, count.error());
    if (count.value() == 0) break;
    Result<size_t> written = write_to(task, to, staging.first(count.value()));
    if (!written.ok()) return partial(done, written.error());
    advance(from, written.value());
    done += written.value();
    if (written.value() < count.value()) break;
  }
  return done;
}

}  // namespace norn::kernel
