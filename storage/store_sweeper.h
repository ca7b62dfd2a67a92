// Removes expired keys from the database. Its thread sleeps for as long as none is due.
//
// The namespaces that are due share each sweep, so that one's backlog does not keep another's room
// from coming free.

#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <thread>

#include "luad/store.h"
#include "storage/database.h"
#include "storage/store_table.h"

namespace luad::storage {

class StoreSweeper {
 public:
  // It takes what it removes off `stored_bytes`.
  StoreSweeper(Database& database, std::atomic<int64_t>& stored_bytes, const Expiries& first);

  // Must come before the end of the object. Expect may still follow.
  void Stop();

  // A key that expires at `time` has been committed. Any thread may call it.
  void Expect(std::string_view name_space, Store::Time time);

 private:
  void Run();
  Expiries TakeDue();
  // Sets when to sweep each next.
  void Sweep(Expiries& due);

  Database& database_;
  std::atomic<int64_t>& stored_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, Store::Time, std::less<>> due_;
  std::set<std::pair<Store::Time, std::string_view>> order_;  // The same, the first due first.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace luad::storage
