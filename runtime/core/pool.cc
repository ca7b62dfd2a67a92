#include "runtime/core/pool.h"

#include <pthread.h>

#include <algorithm>

namespace luad {

void Pool::Actor::Wake() {
  Pool& pool = pool_;
  const std::lock_guard lock(pool.mutex_);
  Disarm();
  pool.runnable_.push_back(*this);
  pool.CallIdleThread();
}

void Pool::Actor::Fire() {
  if (mailbox_.CancelSleep()) pool_.runnable_.push_back(*this);
}

Pool::Pool(int threads) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back(&Pool::Work, this);
    pthread_setname_np(threads_.back().native_handle(), "luad-vm");
  }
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
  IdleThread self;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (sleepers_.next() != kNever) sleepers_.FireDue(Now());
    Actor* actor = PopFront(runnable_);
    if (actor == nullptr) {
      Idle(lock, self);
      continue;
    }
    if (!runnable_.empty()) CallIdleThread();
    lock.unlock();
    const Instant due = actor->RunTurn();
    lock.lock();
    if (due != kAtOnce && actor->mailbox_.Sleep()) {
      sleepers_.Arm(*actor, due);
    } else {
      runnable_.push_back(*actor);
    }
  }
}

void Pool::Idle(std::unique_lock<std::mutex>& lock, IdleThread& self) {
  // One idle thread watches the next deadline. If it is called away, it still looks between turns.
  const Instant due = sleepers_.next();
  const bool watched =
      std::ranges::any_of(idle_, [due](auto* other) { return other->until <= due; });
  self.until = watched ? kNever : due;
  self.called = false;
  idle_.push_back(&self);
  const auto called = [&self] { return self.called; };
  if (self.until == kNever) {
    self.wake.wait(lock, called);
  } else if (!self.wake.wait_until(lock, self.until, called)) {
    std::erase(idle_, &self);
  }
}

void Pool::CallIdleThread() {
  if (idle_.empty()) return;
  idle_.back()->called = true;
  idle_.back()->wake.notify_one();
  idle_.pop_back();
}

}  // namespace luad
