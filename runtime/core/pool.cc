#include "runtime/core/pool.h"

#include <pthread.h>

#include <algorithm>
#include <system_error>

namespace luad {
namespace {

constexpr size_t kMostThreads = 1024;

// About what it takes to get a sleeping thread going.
constexpr Duration kHandOverTime = std::chrono::microseconds(20);

// The short turn that this thread is running.
struct Turn {
  Pool::Actor* actor = nullptr;
  Instant first_wake = kNever;
};
thread_local Turn this_turn;

}  // namespace

void Pool::Actor::Wake() {
  Pool& pool = pool_;
  const Actor* waker = this_turn.actor;
  {
    const std::lock_guard lock(pool.mutex_);
    // An actor that sends and then waits for the answer is about to free its thread, which is far
    // sooner than another would wake. If the guess is wrong, the delay is one turn, once.
    const bool hand_over =
        waker != nullptr && waker->hands_over_ && &waker->pool_ == &pool && pool.groups_.empty();
    Disarm();
    pool.Push(*this);
    if (!hand_over) pool.CallForHelp();
  }
  if (waker != nullptr && this_turn.first_wake == kNever) this_turn.first_wake = Now();
}

void Pool::Actor::Fire() {
  if (mailbox_.CancelSleep()) pool_.Push(*this);
}

Pool::Pool(Turns turns, int threads) : turns_(turns) {
  const std::lock_guard lock(mutex_);
  for (int i = 0; turns == Turns::kShort && i < threads; ++i) StartThread();
}

void Pool::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    while (!idle_.empty()) CallIdleThread();
  }
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Pool::Work() {
  pthread_setname_np(pthread_self(), "luad-vm");
  IdleThread self;
  std::unique_lock lock(mutex_);
  --on_their_way_;
  while (true) {
    for (Actor* actor = Pop(); actor != nullptr;) actor = Run(lock, *actor);
    if (stopping_) return;
    Idle(lock, self);
  }
}

Pool::Actor* Pool::Run(std::unique_lock<std::mutex>& lock, Actor& actor) {
  // After a short turn this thread looks at the deadlines itself.
  if (!groups_.empty() || (turns_ == Turns::kUnbounded && !NextDeadlineIsWatched())) CallForHelp();
  lock.unlock();
  if (turns_ == Turns::kShort) this_turn = {.actor = &actor};
  const Instant due = actor.RunTurn();
  if (const Instant woke = std::exchange(this_turn, {}).first_wake; woke != kNever) {
    actor.hands_over_ = due != kAtOnce && Now() - woke < kHandOverTime;
  }
  if (due == kRetire) delete &actor;
  lock.lock();

  if (due == kRetire) return Pop();
  if (due != kAtOnce && actor.mailbox_.Sleep()) {
    sleepers_.Arm(actor, due);
    return Pop();
  }
  Actor* next = Pop();
  if (next == nullptr) return &actor;
  Push(actor);
  return next;
}

void Pool::Push(Actor& actor) {
  Group& group = *actor.group_;
  if (!group.is_linked()) groups_.insert(group.urgent_ ? groups_.begin() : groups_.end(), group);
  group.runnable_.push_back(actor);
}

Pool::Actor* Pool::Pop() {
  if (sleepers_.next() != kNever) sleepers_.FireDue(Now());
  Group* group = PopFront(groups_);
  if (group == nullptr) return nullptr;
  Actor* actor = PopFront(group->runnable_);
  if (!group->runnable_.empty()) groups_.push_back(*group);
  return actor;
}

bool Pool::NextDeadlineIsWatched() const {
  const Instant due = sleepers_.next();
  return due == kNever ||
         std::ranges::any_of(idle_, [due](const auto* thread) { return thread->until <= due; });
}

void Pool::Idle(std::unique_lock<std::mutex>& lock, IdleThread& self) {
  self.until = NextDeadlineIsWatched() ? kNever : sleepers_.next();
  self.called = false;
  idle_.push_back(&self);
  const auto called = [&self] { return self.called; };
  if (self.until == kNever) {
    self.wake.wait(lock, called);
  } else if (!self.wake.wait_until(lock, self.until, called)) {
    std::erase(idle_, &self);
    return;
  }
  --on_their_way_;
}

// One thread at a time is enough: if it finds more work than its own, it calls the next.
void Pool::CallForHelp() {
  if (on_their_way_ > 0) return;
  if (!idle_.empty()) return CallIdleThread();
  if (turns_ == Turns::kShort || stopping_ || threads_.size() >= kMostThreads) return;
  try {
    StartThread();
  } catch (const std::system_error&) {
    // The actor waits for one of the threads that there are.
    if (threads_.empty()) std::terminate();
  }
}

void Pool::CallIdleThread() {
  ++on_their_way_;
  idle_.back()->called = true;
  idle_.back()->wake.notify_one();
  idle_.pop_back();
}

void Pool::StartThread() {
  threads_.emplace_back(&Pool::Work, this);
  ++on_their_way_;
}

}  // namespace luad
