#include "world/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "kernel/ipc/pseudo_inode.h"
#include "kernel/kernel.h"
#include "kernel/signal/send.h"
#include "kernel/task/task.h"

namespace norn::world {
namespace {

using namespace kernel;
using timeline::InputMode;

constexpr size_t kPipeBytes = 64 * kKiB;

// What all the open files of one stream share.
struct Channel {
  Console& console;
  PseudoInode inode;
  InputMode mode;
  std::optional<Console::Stream> output;
  u64 input_offset = 0;
  WaitQueue waiters;
};

class StreamFile final : public File {
 public:
  StreamFile(std::shared_ptr<Channel> channel, int flags)
      : File(flags), channel_(std::move(channel)) {}

  Result<size_t> read(Task& /*task*/, IoBuffer& out, const IoOptions& /*options*/) override {
    if (channel_->output || channel_->mode == InputMode::kEmpty) return 0;
    // Gathered first, so that the digest does not depend on the pieces in which it arrived.
    std::array<u8, kPipeBytes> buffer;
    const size_t size = gather(std::span(buffer).first(std::min(out.remaining(), kPipeBytes)));
    const size_t delivered = TRY(out.put({buffer.data(), size}));
    channel_->input_offset += delivered;
    if (delivered > 0) channel_->waiters.notify(POLLIN | POLLRDNORM);
    return delivered;
  }

  Result<size_t> write(Task& task, IoBuffer& in, const IoOptions& /*options*/) override {
    if (!channel_->output) return Errno{EBADF};
    std::array<u8, kPipeBytes> buffer;
    size_t done = 0;
    while (in.remaining() > 0) {
      const size_t taken = in.take(buffer).value_or(0);
      if (taken == 0) return partial(done, Errno{EFAULT});
      task.kernel().digest.add(buffer.data(), taken);
      if (!channel_->console.write(*channel_->output, {buffer.data(), taken})) {
        send_signal(task, make_signal_info(SIGPIPE, SI_USER, task));
        return partial(done, Errno{EPIPE});
      }
      done += taken;
    }
    return done;
  }

  Result<long> ioctl(Task& task, u32 request, u64 argument) override {
    if (request != FIONREAD) return Errno{ENOTTY};
    TRY(task.memory().store(GuestPtr<int>{argument}, 0));
    return 0;
  }

  Result<struct stat> stat(Task& /*task*/) override {
    // Open to all, so that a program that has changed its user can still open /dev/stderr.
    return channel_->inode.stat(S_IFIFO | DEFFILEMODE);
  }
  std::string link_name(Task& /*task*/) override {
    return fmt::format("pipe:[{}]", channel_->inode.number);
  }
  Result<FilePtr> reopen(Task& /*task*/, int open_flags) override {
    return std::make_shared<StreamFile>(channel_, open_flags & (O_ACCMODE | O_NONBLOCK | O_APPEND));
  }
  u32 ready(Task& /*task*/) override {
    if (channel_->output) return POLLOUT | POLLWRNORM;
    return channel_->mode == InputMode::kEmpty ? POLLHUP : POLLIN | POLLRDNORM;
  }
  WaitQueue* waiters() override { return &channel_->waiters; }

 private:
  size_t gather(std::span<u8> out) const {
    size_t size = 0;
    for (bool line_ended = false; size < out.size() && !line_ended;) {
      std::span<const u8> bytes = channel_->console.input(channel_->input_offset + size);
      if (bytes.empty()) break;
      bytes = bytes.first(std::min(bytes.size(), out.size() - size));
      if (channel_->mode == InputMode::kLines) {
        const auto newline = std::ranges::find(bytes, '\n');
        line_ended = newline != bytes.end();
        if (line_ended) bytes = {bytes.begin(), newline + 1};
      }
      std::ranges::copy(bytes, &out[size]);
      size += bytes.size();
    }
    return size;
  }

  std::shared_ptr<Channel> channel_;
};

}  // namespace

std::array<FilePtr, 3> open_standard_streams(Kernel& kernel, Console& console,
                                             const timeline::Setup& setup) {
  const auto open = [&](std::optional<Console::Stream> output) {
    const PseudoInode inode{kernel.allocate_inode_number(), setup.uid, setup.gid, Clock::kEpoch};
    std::shared_ptr<Channel> channel(new Channel{console, inode, setup.input_mode, output});
    return std::make_shared<StreamFile>(channel, output ? O_WRONLY : O_RDONLY);
  };
  return {open(std::nullopt), open(Console::Stream::kOutput), open(Console::Stream::kError)};
}

}  // namespace norn::world
