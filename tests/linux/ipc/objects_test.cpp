// System V objects and POSIX message queues.

#include <mqueue.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include <vector>

#include "streams.h"

namespace streams {
namespace {

long attachments(int id) {
  shmid_ds status{};
  return shmctl(id, IPC_STAT, &status) < 0 ? -errno : static_cast<long>(status.shm_nattch);
}

TEST(SharedMemory, CountsAttachmentsAndGoesWithTheLast) {
  const int id = shmget(IPC_PRIVATE, 5000, 0600);
  auto* first = static_cast<char*>(shmat(id, nullptr, 0));
  auto* second = static_cast<char*>(shmat(id, nullptr, SHM_RDONLY));
  EXPECT_EQ(shmctl(id, IPC_RMID, nullptr), 0);
  EXPECT_EQ(reap(spawn([&] {
              first[4999] = 'x';
              return attachments(id);
            })),
            4);
  EXPECT_EQ(second[4999], 'x');
  EXPECT_EQ(outcome(mprotect(second, 4096, PROT_WRITE)), -EACCES);
  EXPECT_EQ(outcome(shmdt(first + 4096)), -EINVAL);
  EXPECT_EQ(shmdt(first), 0);
  EXPECT_EQ(attachments(id), 1);
  EXPECT_EQ(munmap(second, 8192), 0);
  EXPECT_EQ(attachments(id), -EINVAL);
}

TEST(SharedMemory, IsFoundByKey) {
  const key_t key = 0x6e00'0000 + getpid();
  const int id = shmget(key, 100, IPC_CREAT | IPC_EXCL | 0600);
  ASSERT_GE(id, 0);
  EXPECT_EQ(shmget(key, 0, 0), id);
  EXPECT_EQ(outcome(shmget(key, 101, 0)), -EINVAL);
  EXPECT_EQ(outcome(shmget(key, 100, IPC_CREAT | IPC_EXCL)), -EEXIST);
  EXPECT_EQ(shmctl(id, IPC_RMID, nullptr), 0);
  EXPECT_EQ(outcome(shmget(key, 100, 0)), -ENOENT);
  EXPECT_EQ(outcome(shmget(IPC_PRIVATE, 0, 0600)), -EINVAL);
}

class Semaphores : public testing::Test {
 protected:
  ~Semaphores() override { semctl(id, 0, IPC_RMID); }

  long operate(std::vector<sembuf> operations) const {
    return outcome(semop(id, operations.data(), operations.size()));
  }
  void await_sleeper(int command) const {
    while (semctl(id, 0, command) == 0) usleep(1000);
  }

  const int id = semget(IPC_PRIVATE, 2, 0600);
};

TEST_F(Semaphores, ApplyAllOperationsOrNone) {
  EXPECT_EQ(operate({{0, 2, 0}, {1, -1, IPC_NOWAIT}}), -EAGAIN);
  EXPECT_EQ(operate({{0, 32'767, 0}, {0, 1, 0}}), -ERANGE);
  EXPECT_EQ(operate({{2, 1, 0}}), -EFBIG);
  EXPECT_EQ(operate({{0, 2, 0}, {0, -1, 0}, {1, 0, 0}}), 0);
  EXPECT_EQ(semctl(id, 0, GETVAL), 1);
  EXPECT_EQ(semctl(id, 0, GETPID), getpid());
  sembuf take{1, -1, 0};
  const timespec brief{0, 1000};
  EXPECT_EQ(outcome(semtimedop(id, &take, 1, &brief)), -EAGAIN);
}

TEST_F(Semaphores, ServeASleeperEvenIfTheValueMovesOn) {
  semctl(id, 0, SETVAL, 1);
  const pid_t sleeper = spawn([&] { return -operate({{0, 0, 0}}); });
  await_sleeper(GETZCNT);
  operate({{0, -1, 0}});
  operate({{0, 1, 0}});
  EXPECT_EQ(reap(sleeper), 0);
}

TEST_F(Semaphores, AreUndoneAtExit) {
  EXPECT_EQ(reap(spawn([&] { return operate({{0, 5, SEM_UNDO}, {0, 2, 0}}); })), 0);
  EXPECT_EQ(semctl(id, 0, GETVAL), 2);
}

TEST_F(Semaphores, WakeSleepersWhenRemoved) {
  const pid_t sleeper = spawn([&] { return -operate({{0, -1, 0}}); });
  await_sleeper(GETNCNT);
  semctl(id, 0, IPC_RMID);
  EXPECT_EQ(reap(sleeper), EIDRM);
}

TEST(MessageQueue, ChoosesByType) {
  struct Message {
    long type;
    char text[4];
  };
  const int id = msgget(IPC_PRIVATE, 0600);
  for (const long type : {3, 5, 2, 4, 3}) {
    const Message message{type, "abc"};
    EXPECT_EQ(msgsnd(id, &message, sizeof message.text, 0), 0);
  }
  const struct {
    long wanted;
    int flags;
    size_t room;
    long result;
  } steps[] = {{0, 0, 2, -E2BIG},   {-4, 0, 4, 2}, {3, MSG_EXCEPT, 4, 5},
               {-2, 0, 4, -ENOMSG}, {4, 0, 4, 4},  {0, MSG_NOERROR, 2, 3}};
  for (const auto& step : steps) {
    Message message{};
    const long size =
        outcome(msgrcv(id, &message, step.room, step.wanted, step.flags | IPC_NOWAIT));
    EXPECT_EQ(size < 0 ? size : message.type, step.result) << &step - steps;
  }
  msqid_ds status{};
  EXPECT_EQ(msgctl(id, IPC_STAT, &status), 0);
  EXPECT_EQ(status.msg_qnum, 1);
  EXPECT_EQ(msgctl(id, IPC_RMID, nullptr), 0);
}

TEST(PosixQueue, DeliversByPriorityAndNotifiesOnce) {
  const std::string name = "/norn-test-" + std::to_string(getpid());
  const mq_attr limits{0, 3, 8};
  const Fd queue(mq_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_NONBLOCK, 0600, &limits));
  ASSERT_EQ(mq_unlink(name.c_str()), 0);
  BlockedSignal notice(SIGUSR2);
  sigevent event{};
  event.sigev_signo = SIGUSR2;
  EXPECT_EQ(mq_notify(queue, &event), 0);
  EXPECT_EQ(outcome(mq_notify(queue, &event)), -EBUSY);

  EXPECT_EQ(mq_send(queue, "a", 1, 1), 0);
  EXPECT_TRUE(notice.take());
  EXPECT_EQ(notice.info.si_code, SI_MESGQ);
  EXPECT_EQ(mq_send(queue, "b", 1, 7), 0);
  EXPECT_EQ(mq_send(queue, "c", 1, 1), 0);
  EXPECT_EQ(outcome(mq_send(queue, "d", 1, 1)), -EAGAIN);
  EXPECT_EQ(events_of(queue), POLLIN);
  std::string text(8, '\0');
  EXPECT_EQ(outcome(mq_receive(queue, text.data(), 7, nullptr)), -EMSGSIZE);
  for (const std::string& expected : {std::string("b"), {"a"}, {"c"}, error_text(EAGAIN)}) {
    EXPECT_EQ(text_or_error(mq_receive(queue, text.data(), 8, nullptr), text), expected);
  }
}

}  // namespace
}  // namespace streams
