#include "server/events/event_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "server/log.h"
#include "server/state/tables.h"

namespace luad::server {
namespace {

// How long an event waits for others to share its row and its commit, unless there are this many
// bytes of them.
constexpr Duration kLinger = std::chrono::milliseconds(50);
constexpr size_t kEagerBytes = kBacklogBytes / 2;

}  // namespace

Flow EventLog::AddOutput(std::string_view bytes) {
  {
    const std::lock_guard lock(mutex_);
    if (!waiting_.events.empty() && JoinOutput(waiting_.events.back().what, bytes)) {
      waiting_.bytes += bytes.size();
      return Schedule();
    }
  }
  return Add(Output{std::string(bytes)});
}

Flow EventLog::Add(Written event) {
  const std::lock_guard lock(mutex_);
  if (discarded_) return Flow::kContinue;
  waiting_.events.push_back({.time = WallClock::now(), .what = std::move(event)});
  waiting_.bytes += Weight(waiting_.events.back());
  return Schedule();
}

void EventLog::SetProgress(Progress progress) {
  const std::lock_guard lock(mutex_);
  progress_ = progress;
  progressed_ = true;
  Schedule();
}

std::optional<Progress> EventLog::progress() {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void EventLog::AddWriter(const std::shared_ptr<Script>& script) {
  std::erase_if(writers_, [](const auto& writer) { return writer.expired(); });
  writers_.push_back(script);
}

void EventLog::Sync(std::function<void()> then) {
  if (then) syncs_.push_back(std::move(then));
  Flush();
}

void EventLog::End(size_t bytes, storage::Database::Work last,
                   std::function<void(const absl::Status&)> tried) {
  last_bytes_ = bytes;
  last_ = std::move(last);
  tried_ = std::move(tried);
  Flush();
}

size_t EventLog::waiting_bytes() {
  const std::lock_guard lock(mutex_);
  return waiting_.bytes;
}

void EventLog::DropWaiting(std::string warning) {
  const std::lock_guard lock(mutex_);
  waiting_.skipped += waiting_.events.size();
  waiting_.events = {
      {.time = WallClock::now(), .what = LogLine{LogLevel::kWarn, std::move(warning)}}};
  waiting_.bytes = Weight(waiting_.events.back());
}

void EventLog::Discard() {
  {
    const std::lock_guard lock(mutex_);
    discarded_ = true;
    waiting_ = {};
  }
  Flush();
  Revise();
}

void EventLog::WhenRevised(std::stop_token left, std::function<void()> wake) {
  readers_.Add(std::move(left), std::move(wake));
}

Flow EventLog::Schedule() {
  if (failing_) {
    DropOldest();  // A retry is on its way.
    return Flow::kContinue;
  }
  const Due due = waiting_.bytes >= kEagerBytes ? Due::kNow : Due::kSoon;
  if (due > due_) {
    due_ = due;
    keeper_.After(due == Due::kNow ? Duration::zero() : kLinger,
                  [self = shared_from_this()] { self->Flush(); });
  }
  paused_ |= waiting_.bytes >= kBacklogBytes;
  return paused_ ? Flow::kPause : Flow::kContinue;
}

void EventLog::DropOldest() {
  while (waiting_.bytes > kBacklogBytes && waiting_.events.size() > 1) {
    waiting_.bytes -= Weight(waiting_.events.front());
    waiting_.events.pop_front();
    ++waiting_.skipped;
  }
}

void EventLog::Flush() {
  flush_again_ = flushing_;
  if (flushing_) return;

  std::unique_lock lock(mutex_);
  const auto batch = std::make_shared<Batch>(std::exchange(waiting_, {}));
  due_ = Due::kNo;
  const bool progressed = std::exchange(progressed_, false);
  lock.unlock();
  // A script that is paused still counts as holding its last event.
  const bool large = batch->bytes > 2 * kBacklogBytes;
  if (!large) ResumeWriters();
  if (progressed) Revise();

  auto syncs = std::exchange(syncs_, {});
  if (batch->events.empty() && !last_) {
    for (const auto& then : syncs) then();
    return;
  }
  flushing_ = true;
  const size_t bytes = batch->bytes + last_bytes_;
  keeper_.Write(
      owner_.name_space, last_ && bytes <= kSmallEndingBytes ? 0 : bytes,
      [this, batch, last = last_](storage::Connection& db) {
        tables::AppendEvents(db, owner_, batch->skipped, batch->events, kept_bytes_);
        return last ? last(db) : absl::OkStatus();
      },
      [this, self = shared_from_this(), batch, large, syncs = std::move(syncs),
       tried = tried_](const absl::Status& status) {
        status.ok() ? OnStored() : OnFailed(*batch, status);
        if (large) ResumeWriters();
        if (tried && status.ok()) {
          last_ = nullptr;
          tried_ = nullptr;
        }
        if (tried) tried(status);
        flushing_ = false;
        if (status.ok()) Revise();
        for (const auto& then : syncs) then();
        if (flush_again_) Flush();
      });
}

void EventLog::OnStored() {
  retry_delay_ = kRetryDelay;
  const std::lock_guard lock(mutex_);
  // What came during the retry has asked for no flush.
  if (std::exchange(failing_, false)) flush_again_ = true;
}

void EventLog::OnFailed(Batch& batch, const absl::Status& status) {
  if (discarded_) return;
  if (!failing_) {
    LogAbout(owner_.name_space, LogLevel::kWarn,
             fmt::format("cannot store the events of {}, and will keep trying: {}",
                         FullName(owner_), std::string(status.message())));
  }
  {
    const std::lock_guard lock(mutex_);
    failing_ = true;
    if (waiting_.skipped > 0) {
      waiting_.skipped += batch.events.size();  // They are older than some that were dropped.
    } else {
      waiting_.bytes += batch.bytes;
      waiting_.events.insert(waiting_.events.begin(), std::make_move_iterator(batch.events.begin()),
                             std::make_move_iterator(batch.events.end()));
    }
    waiting_.skipped += batch.skipped;
    DropOldest();
  }
  ResumeWriters();
  if (std::exchange(retry_set_, true)) return;
  keeper_.After(retry_delay_, [self = shared_from_this()] {
    self->retry_set_ = false;
    self->Flush();
  });
  retry_delay_ = std::min(2 * retry_delay_, kLongestRetryDelay);
}

void EventLog::ResumeWriters() {
  if (const std::lock_guard lock(mutex_); !std::exchange(paused_, false)) return;
  for (const auto& writer : writers_) {
    if (const auto script = writer.lock()) script->ResumeOutput();
  }
}

void EventLog::Revise() {
  ++revision_;
  readers_.WakeAll();
}

}  // namespace luad::server
