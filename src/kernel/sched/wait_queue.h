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
  // For an exclusive waiter: whether someone will act on `events`, so that the rest need not.
  virtual bool claims(u32 /*events*/) const { return false; }

  bool exclusive = false;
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

  // Tells every waiter, oldest first, but no exclusive one after one that claims the events.
  void notify(u32 events = kAnyEvent) {
    bool claimed = false;
    for (ListLink* link = head_.next_; link != &head_;) {
      auto* waiter = static_cast<Waiter*>(link);
      link = link->next_;
      if (waiter->exclusive) {
        if (claimed) continue;
        claimed = events != kAnyEvent && waiter->claims(events);
      }
      waiter->notify(events);
    }
  }

  bool empty() const { return !head_.linked(); }

 private:
  ListLink head_;
};

}  // namespace norn::kernel
