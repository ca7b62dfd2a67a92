#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "luad/limits.h"
#include "server/state/records.h"
#include "server/state/tally.h"
#include "server/state/turns.h"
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
  // For what clients ask. Namespaces take turns, between the tasks above, and one whose reads have
  // to wait has no turn.
  void PostFor(const std::string& name_space, Task task);

  // Has this thread and the database's give freed memory back.
  void Tidy();

  // `done` runs on this thread. For writes, it does so in the order of their commits, which within
  // a namespace is that of the calls. A write that adds 0 bytes may use the disk's reserve. One
  // that would pass the namespace's share of the disk takes the place of its oldest finished jobs.
  void Write(const std::string& name_space, size_t added_bytes, storage::Database::Work work,
             std::function<void(absl::Status)> done);
  // The same for the daemon itself.
  void Write(size_t added_bytes, storage::Database::Work work,
             std::function<void(absl::Status)> done);

  // Only for this thread. A namespace has few reads in the database's queue at once, so that the
  // reads of others, the store's too, need not wait behind all of them.
  template <typename T>
  void Read(const std::string& name_space,
            std::function<absl::StatusOr<T>(storage::Connection&)> work, Done<T> done) {
    auto result = std::make_shared<absl::StatusOr<T>>();
    QueueRead(
        name_space,
        [work = std::move(work), result](storage::Connection& db) {
          *result = work(db);
          return result->status();
        },
        [done = std::move(done), result](const absl::Status& status) {
          status.ok() ? done(std::move(*result)) : done(status);
        });
  }

  // The rest is for the main thread.

  void RunAndWait(const Task& task);
  // Waits until nothing is left but timers, and ends the thread. Later tasks are dropped.
  void Stop();

 private:
  using Clock = std::chrono::steady_clock;

  storage::Database::Done OnThisThread(storage::Database::Done done);
  void QueueRead(const std::string& name_space, storage::Database::Work work,
                 storage::Database::Done done);
  void StartReads();
  void Answer(Turns::Turn question);
  void Run();

  storage::Database& database_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Task> tasks_;
  std::multimap<Clock::time_point, Task> timers_;
  Turns questions_{1};
  size_t awaited_ = 0;  // Reads and writes that the database has yet to answer.
  bool stopping_ = false;
  bool stopped_ = false;

  // This thread's own.
  Turns reads_{storage::kReaders};
  Tally waiting_reads_;
  std::set<std::string> held_up_;  // Namespaces whose turn ends when no read of theirs waits.

  std::thread thread_;
};

}  // namespace luad::server
