#include "search/search_job.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/check.h"

namespace norn::search {
namespace {

HostFd new_memory() {
  HostFd memory(must(memfd_create("norn-board", MFD_CLOEXEC), "memfd_create"));
  must(ftruncate(memory.get(), sizeof(Board)), "ftruncate");
  return memory;
}

}  // namespace

SharedBoard::SharedBoard() : SharedBoard(new_memory()) {}

SharedBoard::SharedBoard(HostFd memory)
    : memory_(std::move(memory)),
      board_(static_cast<Board*>(
          mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, memory_.get(), 0))) {
  if (board_ == MAP_FAILED) fail_with_errno("cannot map the search's board");
}

SharedBoard::~SharedBoard() { munmap(board_, sizeof(Board)); }

}  // namespace norn::search
