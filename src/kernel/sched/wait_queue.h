#pragma once

#include "base/types.h"

namespace norn::kernel {

// Events are poll(2) bits. A queue that has nothing to do with files passes this.
constexpr u32 kAnyEvent = ~u32{0};

// A link of a circular list that leaves it when destroyed.
class ListLink : Pinned {
 public:
  ~ListLink() { unlink(); }
  bool linked() const { return next_ != this; }
  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  friend class WaitQueue;
  ListLink* previous_ = this;
  ListLink* next_ = this;
};

class Waiter : public ListLink {
 public:
  virtual ~Waiter() = default;
  // Must not sleep. It may unlink this waiter, but no other of the same queue.
  virtual void notify(u32 events) = 0;
};

// Those who want to hear of a change. Either side may be destroyed first.
class WaitQueue {
 public:
  void add(Waiter& waiter) {
    waiter.unlink();
    waiter.previous_ = head_.previous_;
    waiter.next_ = &head_;
    head_.previous_->next_ = &waiter;
    head_.previous_ = &waiter;
  }

  // Tells every waiter, oldest first.
  void notify(u32 events = kAnyEvent) {
    for (ListLink* link = head_.next_; link != &head_;) {
      auto* waiter = static_cast<Waiter*>(link);
      link = link->next_;
      waiter->notify(events);
    }
  }

  bool empty() const { return !head_.linked(); }

 private:
  ListLink head_;
};

}  // namespace norn::kernel
