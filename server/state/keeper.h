#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "luad/limits.h"
#include "server/state/records.h"
#include "storage/database.h"

namespace luad::server {

// The one thread on which the state of jobs and services lives, so that it needs no locks, and its
// way to the database. What it runs must not block. Any thread may call it.
class Keeper {
 public:
  using Task = std::function<void()>;

  explicit Keeper(storage::Database& database);
  ~Keeper();

  // Tasks run in the order of posting.
  void Post(Task task);
  void After(Duration delay, Task task);

  // `done` runs on this thread. For writes, it does so in the order of their commits. A write that
  // adds 0 bytes may use the disk's reserve.
  void Write(size_t added_bytes, storage::Database::Work work,
             std::function<void(absl::Status)> done);

  template <typename T>
  void Read(std::function<absl::StatusOr<T>(storage::Connection&)> work, Done<T> done) {
    auto result = std::make_shared<absl::StatusOr<T>>();
    database_.Read(
        [work = std::move(work), result](storage::Connection& db) {
          *result = work(db);
          return result->status();
        },
        OnThisThread([done = std::move(done), result](const absl::Status& status) {
          status.ok() ? done(std::move(*result)) : done(status);
        }));
  }

  // The rest is for the main thread.

  void RunAndWait(const Task& task);
  // Waits until nothing is left but timers, and ends the thread. Later tasks are dropped.
  void Stop();

 private:
  using Clock = std::chrono::steady_clock;

  storage::Database::Done OnThisThread(storage::Database::Done done);
  void Run();

  storage::Database& database_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Task> tasks_;
  std::multimap<Clock::time_point, Task> timers_;
  size_t awaited_ = 0;  // Reads and writes that the database has yet to answer.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace luad::server
