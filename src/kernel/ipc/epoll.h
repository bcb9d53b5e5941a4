#pragma once

#include <sys/epoll.h>

#include <list>
#include <vector>

#include "kernel/fs/file.h"
#include "kernel/ipc/charge.h"

namespace norn::kernel {

// An epoll instance. As in Linux, a wake-up only puts a watch on the list of candidates, and a
// wait asks those files alone what holds now.
class Epoll final : public File {
 public:
  // `charge` is for the instance itself.
  explicit Epoll(Charge charge) : File(O_RDWR), charge_(std::move(charge)) {}
  ~Epoll() override;

  Status add(Task& task, Fd fd, File& file, epoll_event request);
  Status modify(Task& task, Fd fd, File& file, epoll_event request);
  Status remove(Fd fd, File& file);
  // Returns how many events it stored, which is 0 at the deadline.
  Result<int> wait(Task& task, GuestPtr<epoll_event> out, size_t count_max, Nanos deadline);

  std::string link_name(Task& /*task*/) override { return "anon_inode:[eventpoll]"; }
  u32 ready(Task& task) override;
  WaitQueue* waiters() override { return &pollers_; }

 private:
  struct Watch;
  using Watches = std::list<Watch>;
  // One of the two directions in which instances that watch each other can be followed.
  using Neighbours = std::vector<Epoll*> Epoll::*;

  struct Watch final : Waiter {
    struct CloseWaiter final : Waiter {
      explicit CloseWaiter(Watch& watch) : watch(watch) {}
      void notify(u32 /*events*/) override { watch.owner.erase(watch); }
      Watch& watch;
    };

    Watch(Epoll& owner, Fd fd, File& file) : owner(owner), file(file), fd(fd) {}
    void notify(u32 happened) override;
    bool claims(u32 happened) const override;
    u32 poll(Task& task) const { return events == 0 ? 0 : file.ready(task) & events; }

    Epoll& owner;
    File& file;
    Fd fd;
    u32 events = 0;  // None, once a one-shot watch has fired.
    u32 modes = 0;   // EPOLLET and EPOLLONESHOT.
    u64 data = 0;
    bool is_candidate = false;
    Watches::iterator position;
    Watch* next_with_fd = nullptr;  // A closed descriptor's file may live on, still watched.
    CloseWaiter close_waiter{*this};
  };

  Result<Watch*> find(Fd fd, const File& file) const;
  Status charge_for(size_t watches, size_t fds);
  void arm(Task& task, Watch& watch, epoll_event request);
  void erase(Watch& watch);
  void promote(Watch& watch);
  void demote(Watch& watch);
  Result<int> collect(Task& task, GuestPtr<epoll_event> out, size_t count_max);
  Status check_nesting(Epoll& inner);
  Result<int> depth(Neighbours direction, const Epoll* forbidden);

  Charge charge_;
  Watches candidates_;  // In the order they are reported.
  Watches idle_;
  std::vector<Watch*> by_fd_;
  std::vector<Epoll*> inner_;  // Instances that this one watches.
  std::vector<Epoll*> outer_;  // Those that watch it.
  WaitQueue sleepers_;
  WaitQueue pollers_;
};

}  // namespace norn::kernel
