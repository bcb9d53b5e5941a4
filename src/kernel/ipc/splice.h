#pragma once

#include "kernel/ipc/pipe.h"

// Moves bytes between files without passing through the guest. Linux passes references to pages;
// we copy, so a later change to the source never shows in a pipe.
namespace norn::kernel {

// A file that is not a pipe, and where in it to transfer. The offset advances.
struct SpliceEnd {
  File& file;
  std::optional<u64> offset;
};

Result<size_t> splice_between_pipes(Task& task, Pipe& from, Pipe& to, size_t size, bool nonblocking,
                                    bool keeps_source);
Result<size_t> splice_from_pipe(Task& task, Pipe& from, SpliceEnd& to, size_t size,
                                bool nonblocking);
Result<size_t> splice_to_pipe(Task& task, SpliceEnd& from, Pipe& to, size_t size, bool nonblocking);
// `from` must have an offset, since what `to` does not take has to stay unread.
Result<size_t> splice_between_files(Task& task, SpliceEnd& from, SpliceEnd& to, size_t size);

}  // namespace norn::kernel
