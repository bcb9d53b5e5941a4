#include "kernel/ipc/install.h"

#include "kernel/fs/fd_table.h"
#include "kernel/task/task.h"

namespace norn::kernel {

Status install_pair(Task& task, std::array<FilePtr, 2> files, bool close_on_exec,
                    GuestPtr<std::array<Fd, 2>> out) {
  FdTable& table = task.files();
  const Fd first = TRY(table.add(task, std::move(files[0]), close_on_exec));
  Result<Fd> second = table.add(task, std::move(files[1]), close_on_exec);
  const Status stored =
      second.ok() ? task.memory().store(out, {first, second.value()}) : second.error();
  if (!stored.ok()) {
    table.close(first).ignore();
    if (second.ok()) table.close(second.value()).ignore();
  }
  return stored;
}

}  // namespace norn::kernel
