// A fixed set of OS threads on which any number of VMs take turns.

#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/core/list.h"
#include "runtime/core/mailbox.h"
#include "runtime/core/timer.h"

namespace luad {

class Pool {
 public:
  // Something that runs on one of the threads at a time. It sleeps until its first mail.
  class Actor : public ListItem<>, private Timer, private Mailbox::Reader {
   public:
    explicit Actor(Pool& pool) : pool_(pool), mailbox_(*this) {}
    virtual ~Actor() = default;

    Mailbox& mailbox() { return mailbox_; }

   private:
    friend class Pool;

    // Runs for about a slice at most. Returns when the next turn is due if no mail comes.
    virtual Instant RunTurn() = 0;

    void Wake() final;
    void Fire() final;

    Pool& pool_;
    Mailbox mailbox_;
  };

  // What RunTurn returns when it has more to do.
  static constexpr Instant kAtOnce = Instant::min();

  explicit Pool(int threads);
  ~Pool() { Stop(); }

  // Waits for the turns under way, and gives no more. Actors may be destroyed after this.
  void Stop();

 private:
  struct IdleThread {
    std::condition_variable wake;
    Instant until = kNever;
    bool called = false;
  };

  void Work();
  void Idle(std::unique_lock<std::mutex>& lock, IdleThread& self);
  void CallIdleThread();

  std::mutex mutex_;
  List<Actor> runnable_;
  TimerQueue sleepers_;
  std::vector<IdleThread*> idle_;  // The last is called first: its caches are warm.
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace luad
