#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "server/events/event_log.h"

namespace luad::server {

// Reads a log from the database for one client, a page whenever the client is ready, so that a slow
// one costs the script nothing. It is for the keeper's thread.
class Follower : public std::enable_shared_from_this<Follower> {
 public:
  struct Options {
    uint64_t after = 0;
    bool follow = true;
    bool progress_only = false;
    std::stop_token left;
  };

  // In this order. It may have nothing.
  struct Page {
    std::vector<Event> events = {};
    std::optional<Progress> progress = {};  // If it has changed.
    std::optional<Outcome> outcome = {};
    WallClock::time_point time = WallClock::now();  // Of those two.
    bool last = false;
  };

  // `log` is null unless `owner` may still write.
  Follower(Keeper& keeper, Key owner, std::shared_ptr<EventLog> log, Options options)
      : keeper_(keeper),
        owner_(std::move(owner)),
        log_(std::move(log)),
        options_(std::move(options)) {}

  // Waits until there may be something new. NOT_FOUND if there is no such log. Call it again only
  // after `done`.
  void Next(Done<Page> done);

 private:
  void Read(Done<Page> done);
  // On a thread of the database, while the keeper leaves this object alone.
  absl::StatusOr<Page> ReadPage(storage::Connection& db, std::optional<Progress> progress);

  Keeper& keeper_;
  const Key owner_;
  const std::shared_ptr<EventLog> log_;
  Options options_;                // `after` moves on.
  std::optional<uint64_t> until_;  // The log's last number at the first read.
  std::optional<Progress> progress_;
  uint64_t revision_ = 0;
  bool caught_up_ = false;
};

}  // namespace luad::server
