// OS threads on which any number of VMs take turns.

#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/core/list.h"
#include "runtime/core/mailbox.h"
#include "runtime/core/timer.h"

namespace luad {

class Pool {
 public:
  class Actor;

  class Group;

  // Shares get equal time, so a namespace gets no more of the pool by starting more scripts. The
  // one that has had least goes next, which is soon for one that has slept.
  class Share : public ListItem<> {
    friend class Pool;
    List<Group> runnable_;
    Duration used_{};
  };

  // The groups of a share take turns, and so do the actors of a group. A script therefore gets no
  // more of the pool by starting more workers.
  class Group : public ListItem<> {
   public:
    // An urgent group goes first, though never twice in a row on one thread while others wait.
    explicit Group(std::shared_ptr<Share> share, bool urgent = false)
        : share_(std::move(share)), urgent_(urgent) {}

   private:
    friend class Pool;
    const std::shared_ptr<Share> share_;
    List<Actor> runnable_;
    const bool urgent_;
  };

  // Something that runs on one of the threads at a time. It sleeps until its first mail.
  class Actor : public ListItem<>, private Timer, private Mailbox::Reader {
   public:
    Actor(Pool& pool, std::shared_ptr<Group> group)
        : pool_(pool), group_(std::move(group)), mailbox_(*this) {}
    virtual ~Actor() = default;

    Mailbox& mailbox() { return mailbox_; }

   private:
    friend class Pool;

    // Returns when the next turn is due if no mail comes, or kAtOnce, or kRetire.
    virtual Instant RunTurn() = 0;

    void Wake() final;
    void Fire() final;

    Pool& pool_;
    const std::shared_ptr<Group> group_;
    Mailbox mailbox_;
    bool hands_over_ = false;  // The last time it woke another actor, it went to sleep right after.
  };

  static constexpr Instant kAtOnce = Instant::min();
  // The pool deletes the actor.
  static constexpr Instant kRetire = kAtOnce + Duration(1);

  enum class Turns : uint8_t {
    // About a slice at most, so a fixed number of threads serves everybody.
    kShort,
    // A turn may compute or block for any time, so the pool grows until no actor has to wait.
    kUnbounded,
  };

  // `threads` is for Turns::kShort. For `tidy`, see RuntimeOptions::release_memory.
  Pool(Turns turns, int threads, std::function<void(bool)> tidy = nullptr);
  ~Pool() { Stop(); }

  // Has every thread tidy, though no actor has had a turn.
  void AskToTidy();

  // Returns when no actor is runnable, and gives no more turns. Those left may then be destroyed.
  void Stop();

 private:
  friend class WakeBatch;

  struct IdleThread {
    std::condition_variable wake;
    Instant until = kNever;
    bool called = false;
    Instant tidied = Now();
    bool will_tidy = false;
  };

  void Work();
  // Gives `actor` a turn, and returns the next one for this thread, or null. `now` moves on to
  // the end of the turn.
  Actor* Run(std::unique_lock<std::mutex>& lock, Actor& actor, Instant& now);
  void CatchUp(Share& share) const;
  Share* Neediest();
  void Push(Actor& actor);
  Actor* Pop();
  [[nodiscard]] bool NextDeadlineIsWatched() const;
  void Idle(std::unique_lock<std::mutex>& lock, const std::shared_ptr<IdleThread>& thread);
  void Tidy(std::unique_lock<std::mutex>& lock, IdleThread& self);
  void RemindToTidy();
  // Whether a WakeBatch of this thread will call for help.
  bool LeaveCallToBatch();
  void CallForHelpIfBehind();
  void Unlock(std::unique_lock<std::mutex>& lock, bool call_for_help);
  // The caller must notify it.
  std::shared_ptr<IdleThread> CallIdleThread();
  void Grow();
  void StartThread();

  const Turns turns_;
  const std::function<void(bool)> tidy_;
  std::mutex mutex_;
  List<Share> shares_;  // Those with a runnable actor.
  Duration par_{};      // The most time that a share had used when it was chosen.
  Instant last_turn_end_;
  Instant asked_to_tidy_;
  TimerQueue sleepers_;
  // The last is called first: its caches are warm.
  std::vector<std::shared_ptr<IdleThread>> idle_;
  int on_their_way_ = 0;  // Threads that were called or started, and have not yet looked.
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace luad
