// Reads keys and pages, and answers those who wait for them.
//
// Reads wait here and not in the database, so that namespaces take turns, and the scripts in each,
// and so that a read which is withdrawn leaves nothing behind.

#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/database.h"
#include "storage/store_guard.h"

namespace luad::storage {

struct PageRequest {
  PageRequest(std::string_view space, std::string_view start, std::string_view first, Accessor& by)
      : name_space(space), prefix(start), from(first), owner(&by) {}

  std::string name_space;
  std::string prefix;
  std::string from;
  Accessor* owner;  // Null once it has withdrawn.
  Store::Page page;
  int64_t last_batch = 0;
  absl::Status status;
};

// `record`, or nothing if it has expired.
Store::Record Unexpired(const Store::Record& record);

// Its public functions are called with a Guard on `mutex` held.
class StoreReader {
 public:
  // Does what the guard has steps for, and tells whether that was all.
  using Chore = std::function<bool(Guard&)>;

  StoreReader(Database& database, std::mutex& mutex, KeyCache& keys)
      : database_(database), mutex_(mutex), keys_(keys) {}

  // Reads the accessor's page, or else its key, and then serves all who wait on that.
  void Read(Accessor& accessor);

  // Ends the operations of all `waiters`: a few at once, and the rest soon.
  void Answer(Guard& guard, KeyState& key, Waiters& waiters, absl::StatusOr<Store::Record> answer);
  // The same for the awaiters, if the key has a value.
  void WakeAwaiters(Guard& guard, KeyState& key);
  // Calls `chore` until it is done, on the database's threads, and keeps `key` meanwhile.
  void Defer(KeyState& key, Chore chore);

  // Between these, a page that shows the batch is held back, or a get could go back in time.
  void BeginBatch(int64_t number) { unsettled_batch_ = number; }
  void EndBatch(Guard& guard);

 private:
  struct Deferred {
    KeyState& key;
    Chore chore;
  };

  void StartReads();
  void Load(KeyState& key);
  void Scan(const std::shared_ptr<PageRequest>& request);
  void EndRead();
  void ServePage(Guard& guard, PageRequest& request);
  void QueueChores(const Space& space);

  Database& database_;
  std::mutex& mutex_;
  KeyCache& keys_;

  List<Space, Turns<Accessor>> turns_;  // The namespaces with reads, the next first.
  int reading_ = 0;
  std::map<const Space*, std::deque<Deferred>> chores_;
  std::optional<int64_t> unsettled_batch_;
  std::vector<std::shared_ptr<PageRequest>> early_pages_;
};

}  // namespace luad::storage
