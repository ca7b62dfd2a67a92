// Removes expired keys from the database. Its thread sleeps for as long as none is due.

#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "luad/store.h"
#include "storage/database.h"

namespace luad::storage {

class StoreSweeper {
 public:
  StoreSweeper(Database& database, Store::Time first_expiry);

  // Must come before the end of the object. Expect may still follow.
  void Stop();

  // A key that expires at `time` has been committed. Any thread may call it.
  void Expect(Store::Time time);

 private:
  void Run();
  // Returns when to sweep next.
  Store::Time Sweep();

  Database& database_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Store::Time due_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace luad::storage
