#include "kernel/ipc/namespace.h"

#include <fmt/core.h>

#include "kernel/ipc/services.h"

namespace norn::kernel {
namespace {

std::string owners(const ipc_perm& permissions) {
  return fmt::format("{:5} {:5} {:5} {:5}", permissions.uid, permissions.gid, permissions.cuid,
                     permissions.cgid);
}

// Residency is not part of the state, so a segment shows none.
std::string describe(const shmid_ds& status) {
  return fmt::format("{:21} {:5} {:5}  {:5} {} {:10} {:10} {:10} {:21} {:21}", status.shm_segsz,
                     status.shm_cpid, status.shm_lpid, status.shm_nattch, owners(status.shm_perm),
                     status.shm_atime, status.shm_dtime, status.shm_ctime, 0, 0);
}

std::string describe(const semid_ds& status) {
  return fmt::format("{:10} {} {:10} {:10}", status.sem_nsems, owners(status.sem_perm),
                     status.sem_otime, status.sem_ctime);
}

std::string describe(const msqid_ds& status) {
  return fmt::format(" {:10} {:10} {:5} {:5} {} {:10} {:10} {:10}", status.msg_cbytes,
                     status.msg_qnum, status.msg_lspid, status.msg_lrpid, owners(status.msg_perm),
                     status.msg_stime, status.msg_rtime, status.msg_ctime);
}

template <class T>
std::string describe_all(const SysvTable<T>& table, std::string text) {
  for (const auto& [index, object] : table.by_index()) {
    text += fmt::format("{:10} {:10}  {:4o} {}\n", object->permissions.__key, object->id,
                        object->permissions.mode, describe(object->status()));
  }
  return text;
}

}  // namespace

std::shared_ptr<IpcNamespace> make_ipc_namespace(Kernel& /*kernel*/) {
  return std::make_shared<IpcNamespace>();
}

void release_ipc(Process& process) {
  for (const auto& [index, set] : process.container.ipc->semaphore_sets.by_index()) {
    set->undo(process);
  }
}

std::string describe_ipc(const IpcNamespace& ipc, std::string_view name) {
  if (name == "shm") {
    return describe_all(ipc.segments,
                        "       key      shmid perms                  size  cpid  lpid nattch"
                        "   uid   gid  cuid  cgid      atime      dtime      ctime"
                        "                   rss                  swap\n");
  }
  if (name == "sem") {
    return describe_all(ipc.semaphore_sets,
                        "       key      semid perms      nsems"
                        "   uid   gid  cuid  cgid      otime      ctime\n");
  }
  return describe_all(ipc.message_queues,
                      "       key      msqid perms      cbytes       qnum lspid lrpid"
                      "   uid   gid  cuid  cgid      stime      rtime      ctime\n");
}

}  // namespace norn::kernel
