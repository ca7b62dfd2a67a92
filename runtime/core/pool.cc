#include "runtime/core/pool.h"

#include <pthread.h>

#include <algorithm>
#include <system_error>

#include "luad/limits.h"
#include "luad/wake_batch.h"
#include "runtime/core/stack.h"

namespace luad {
namespace {

constexpr size_t kMostThreads = 1024;

// About what it takes to get a sleeping thread going.
constexpr Duration kHandOverTime = std::chrono::microseconds(20);

constexpr Duration kTidyInterval = std::chrono::seconds(1);

// A task's stack moves between threads. So the functions that tasks call to use these are not
// inlined, and no caller holds a thread-local's address across a switch.

// The short turn that this thread is running.
struct Turn {
  Pool::Actor* actor = nullptr;
  Instant first_wake = kNever;
};
thread_local Turn this_turn;

thread_local WakeBatch* this_batch = nullptr;

}  // namespace

WakeBatch::WakeBatch() : outer_(std::exchange(this_batch, this)) {}

WakeBatch::~WakeBatch() {
  this_batch = outer_;
  if (owed_ != nullptr) owed_->CallForHelpIfBehind();
}

[[gnu::noinline]] bool Pool::LeaveCallToBatch() {
  if (this_batch == nullptr) return false;
  if (this_batch->owed_ == nullptr) this_batch->owed_ = this;
  return this_batch->owed_ == this;
}

void Pool::CallForHelpIfBehind() {
  std::unique_lock lock(mutex_);
  Unlock(lock, /*call_for_help=*/!shares_.empty());
}

[[gnu::noinline]] void Pool::Actor::Wake() {
  Pool& pool = pool_;
  const Actor* waker = this_turn.actor;
  std::unique_lock lock(pool.mutex_);
  // An actor that sends and then waits for the answer is about to free its thread, which is far
  // sooner than another would wake. If the guess is wrong, the delay is one turn, once.
  const bool hand_over =
      waker != nullptr && waker->hands_over_ && &waker->pool_ == &pool && pool.shares_.empty();
  Disarm();
  pool.Push(*this);
  pool.Unlock(lock, /*call_for_help=*/!hand_over && !pool.LeaveCallToBatch());
  if (waker != nullptr && this_turn.first_wake == kNever) this_turn.first_wake = Now();
}

void Pool::Actor::Fire() {
  if (mailbox_.CancelSleep()) pool_.Push(*this);
}

Pool::Pool(Turns turns, int threads, std::function<void(bool)> tidy)
    : turns_(turns), tidy_(std::move(tidy)) {
  const std::lock_guard lock(mutex_);
  for (int i = 0; turns == Turns::kShort && i < threads; ++i) StartThread();
}

void Pool::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    while (!idle_.empty()) CallIdleThread()->wake.notify_one();
  }
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Pool::Work() {
  pthread_setname_np(pthread_self(), "luad-vm");
  const auto self = std::make_shared<IdleThread>();
  std::unique_lock lock(mutex_);
  --on_their_way_;
  while (true) {
    Instant now = Now();
    sleepers_.FireDue(now);
    for (Actor* actor = Pop(); actor != nullptr;) actor = Run(lock, *actor, now);
    if (stopping_) return;
    Idle(lock, self);
  }
}

Pool::Actor* Pool::Run(std::unique_lock<std::mutex>& lock, Actor& actor, Instant& now) {
  // After a short turn this thread looks at the deadlines itself.
  Unlock(lock, !shares_.empty() || (turns_ == Turns::kUnbounded && !NextDeadlineIsWatched()));
  Share& share = *actor.group_->share_;
  if (turns_ == Turns::kShort) this_turn = {.actor = &actor};
  const Instant due = actor.RunTurn();
  const Instant woke = std::exchange(this_turn, {}).first_wake;
  const std::shared_ptr<Share> last_holder = due == kRetire ? actor.group_->share_ : nullptr;
  if (due == kRetire) delete &actor;
  const Instant start = std::exchange(now, Now());
  lock.lock();
  share.used_ += now - start;
  last_turn_end_ = std::max(last_turn_end_, now);
  sleepers_.FireDue(now);

  if (due == kRetire) return Pop();
  if (woke != kNever) actor.hands_over_ = due != kAtOnce && now - woke < kHandOverTime;
  if (due != kAtOnce && actor.mailbox_.Sleep()) {
    sleepers_.Arm(actor, due);
    if (due <= now) sleepers_.FireDue(now);
    return Pop();
  }
  CatchUp(share);
  const Share* rival = Neediest();
  if (rival == nullptr || (!share.is_linked() && share.used_ < rival->used_)) {
    par_ = std::max(par_, share.used_);
    return &actor;
  }
  Actor* next = Pop();
  Push(actor);
  return next;
}

// Time that a share has not wanted earns it one slice at most.
void Pool::CatchUp(Share& share) const { share.used_ = std::max(share.used_, par_ - kSlice); }

Pool::Share* Pool::Neediest() {
  return shares_.empty() ? nullptr : &*std::ranges::min_element(shares_, {}, &Share::used_);
}

void Pool::Push(Actor& actor) {
  Group& group = *actor.group_;
  Share& share = *group.share_;
  if (!share.is_linked()) {
    CatchUp(share);
    shares_.push_back(share);
  }
  List<Group>& groups = share.runnable_;
  if (!group.is_linked()) groups.insert(group.urgent_ ? groups.begin() : groups.end(), group);
  group.runnable_.push_back(actor);
}

Pool::Actor* Pool::Pop() {
  Share* share = Neediest();
  if (share == nullptr) return nullptr;
  par_ = std::max(par_, share->used_);
  Group& group = *PopFront(share->runnable_);
  Actor* actor = PopFront(group.runnable_);
  if (!group.runnable_.empty()) share->runnable_.push_back(group);
  if (share->runnable_.empty()) share->unlink();
  return actor;
}

bool Pool::NextDeadlineIsWatched() const {
  const Instant due = sleepers_.next();
  return due == kNever ||
         std::ranges::any_of(idle_, [due](const auto& thread) { return thread->until <= due; });
}

void Pool::Idle(std::unique_lock<std::mutex>& lock, const std::shared_ptr<IdleThread>& thread) {
  IdleThread& self = *thread;
  // Whichever thread has had the turns, they may have freed what this one allocated.
  const auto tidy_at = [&] {
    self.will_tidy = tidy_ && std::max(last_turn_end_, asked_to_tidy_) > self.tidied;
    return self.will_tidy ? self.tidied + kTidyInterval : kNever;
  };
  self.until = NextDeadlineIsWatched() ? kNever : sleepers_.next();
  self.called = false;
  idle_.push_back(thread);
  while (!self.called) {
    const Instant until = std::min(self.until, tidy_at());
    if (until == kNever) {
      self.wake.wait(lock);
    } else if (self.wake.wait_until(lock, until) == std::cv_status::timeout && !self.called) {
      std::erase(idle_, thread);
      if (until != self.until) Tidy(lock, self);
      return;
    }
  }
  --on_their_way_;
}

void Pool::AskToTidy() {
  const std::lock_guard lock(mutex_);
  asked_to_tidy_ = Now();
  RemindToTidy();
}

void Pool::RemindToTidy() {
  for (const auto& thread : idle_) {
    if (!thread->will_tidy) thread->wake.notify_one();
  }
}

void Pool::Tidy(std::unique_lock<std::mutex>& lock, IdleThread& self) {
  RemindToTidy();
  const bool had_turns = last_turn_end_ > std::exchange(self.tidied, Now());
  Unlock(lock, /*call_for_help=*/!NextDeadlineIsWatched());
  Stack::DropSpares();
  tidy_(had_turns);
  lock.lock();
}

// One thread at a time is enough: if it finds more work than its own, it calls the next.
void Pool::Unlock(std::unique_lock<std::mutex>& lock, bool call_for_help) {
  std::shared_ptr<IdleThread> called;
  if (call_for_help && on_their_way_ == 0) {
    if (idle_.empty()) {
      Grow();
    } else {
      called = CallIdleThread();
    }
  }
  lock.unlock();
  // Any sooner, it would often take this core only to wait for the lock. The pool may be gone now.
  if (called) called->wake.notify_one();
}

void Pool::Grow() {
  if (turns_ == Turns::kShort || stopping_ || threads_.size() >= kMostThreads) return;
  try {
    StartThread();
  } catch (const std::system_error&) {
    // The actor waits for one of the threads that there are.
    if (threads_.empty()) std::terminate();
  }
}

std::shared_ptr<Pool::IdleThread> Pool::CallIdleThread() {
  ++on_their_way_;
  std::shared_ptr<IdleThread> thread = std::move(idle_.back());
  idle_.pop_back();
  thread->called = true;
  return thread;
}

void Pool::StartThread() {
  threads_.emplace_back(&Pool::Work, this);
  ++on_their_way_;
}

}  // namespace luad
