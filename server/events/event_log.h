#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "server/limits.h"
#include "server/state/keeper.h"
#include "server/state/waiters.h"

namespace luad::server {

// Takes the events of a job or a service to the database, a batch at a time. Scripts that write
// faster than the disk are paused. While the disk fails they run on, and the oldest events that
// wait are dropped, which leaves a gap in the numbers.
class EventLog : public std::enable_shared_from_this<EventLog> {
 public:
  EventLog(Keeper& keeper, Key owner, size_t kept_bytes)
      : keeper_(keeper), owner_(std::move(owner)), kept_bytes_(kept_bytes) {}

  // For any thread.

  Flow AddOutput(std::string_view bytes);
  Flow Add(Written event);
  void SetProgress(Progress progress);
  [[nodiscard]] std::optional<Progress> progress();

  // The rest is for the keeper's thread.

  [[nodiscard]] const Key& owner() const { return owner_; }

  // Names a script that writes here, so that it can be resumed.
  void AddWriter(const std::shared_ptr<Script>& script);

  // Stores what waits now. `then` may be null, and runs whether or not that worked.
  void Sync(std::function<void()> then = nullptr);
  // Commits `last`, which adds `bytes`, with the remaining events, trying until it works. `tried`
  // hears of each try, and after a failure may call End again to replace `last`.
  void End(size_t bytes, storage::Database::Work last,
           std::function<void(const absl::Status&)> tried);
  // Of the events that are neither stored nor on their way.
  [[nodiscard]] size_t waiting_bytes();
  // Puts a gap and a warning in the place of those events.
  void DropWaiting(std::string warning);
  // For a log that has been removed from the database. It takes no more events.
  void Discard();
  [[nodiscard]] bool discarded() const { return discarded_; }

  // Goes up with each commit, each change of progress, and Discard.
  [[nodiscard]] uint64_t revision() const { return revision_; }
  void WhenRevised(std::stop_token left, std::function<void()> wake);

 private:
  enum class Due : uint8_t { kNo, kSoon, kNow };

  struct Batch {
    std::deque<Event> events;
    size_t bytes = 0;
    uint64_t skipped = 0;  // Events before these that were dropped.
  };

  // These two need the lock.
  Flow Schedule();
  void DropOldest();

  void Flush();
  void OnStored();
  void OnFailed(Batch& batch, const absl::Status& status);
  void ResumeWriters();
  void Revise();

  Keeper& keeper_;
  const Key owner_;
  const size_t kept_bytes_;

  std::mutex mutex_;
  Batch waiting_;
  std::optional<Progress> progress_;
  bool progressed_ = false;
  Due due_ = Due::kNo;
  bool paused_ = false;
  // Only the keeper's thread changes these two.
  bool failing_ = false;
  bool discarded_ = false;

  std::vector<std::weak_ptr<Script>> writers_;
  std::vector<std::function<void()>> syncs_;
  storage::Database::Work last_;
  size_t last_bytes_ = 0;
  std::function<void(const absl::Status&)> tried_;
  Waiters<> readers_;
  uint64_t revision_ = 0;
  Duration retry_delay_ = kRetryDelay;
  bool flushing_ = false;
  bool flush_again_ = false;
  bool retry_set_ = false;
};

}  // namespace luad::server
