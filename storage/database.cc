#include "storage/database.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "storage/disk_room.h"
#include "storage/disk_share.h"
#include "storage/schema.h"
#include "storage/write_ahead_log.h"
#include "storage/write_turns.h"

namespace luad::storage {
namespace {

constexpr mode_t kPrivateFile = 0600;
// For a lock that another program holds.
constexpr int kLockWaitMilliseconds = 1000;
// A commit takes no further write once it has this much, which bounds the wait of its first.
constexpr size_t kCommitWrites = 4096;
constexpr uint64_t kCommitBytes = 8 << 20;
// The same while parties take turns, and for some commits more, as one that has left may be back.
constexpr uint64_t kShortCommitBytes = 256 << 10;
constexpr uint64_t kShortCommits = 256;
// A write of this much gains little from sharing a sync, and is the likeliest not to fit.
constexpr uint64_t kLargeWriteBytes = 1 << 20;
// A quota does not show in the free space, so for this long after hitting one no commit is shared.
constexpr std::chrono::minutes kWaryTime(1);
// Keeps the log's index in memory instead of a file, and so has to lock other programs out.
constexpr const char* kExclusiveVfs = "unix-excl";

struct Request {
  Database::Work work;
  Database::Done done;
  uint64_t added_bytes = 0;
  bool alone = false;
  std::string name_space = {};
  Database::Shed shed = nullptr;
  absl::Status status = {};
};

// Runs the work of `request`. An error of SQLite's comes first, as the work may have gone wrong
// because of it. Gives that error.
absl::Status Run(Connection& db, Request& request) {
  const absl::Status returned = db.status().ok() ? request.work(db) : absl::OkStatus();
  absl::Status error = db.TakeStatus();
  request.status = error.ok() ? returned : error;
  return error;
}

bool InTransaction(Connection& db) { return sqlite3_get_autocommit(db.handle()) == 0; }

class SqliteDatabase final : public Database {
 public:
  SqliteDatabase(const std::string& path, const char* vfs, DatabaseLimits limits, DiskProbe probe,
                 Warn warn)
      : share_(limits.namespace_share),
        room_(std::move(probe)),
        writer_(path, vfs),
        log_(writer_, room_, limits.log_bytes, std::move(warn)) {}

  ~SqliteDatabase() override {
    Drain();
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    write_queued_.notify_all();
    read_queued_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  absl::Status Start(const std::string& path, const char* vfs) {
    if (!writer_.status().ok()) return writer_.status();
    sqlite3_busy_timeout(writer_.handle(), kLockWaitMilliseconds);
    // Closing a file that is refused must not copy its log into it.
    sqlite3_db_config(writer_.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    const absl::StatusOr<int> version = CheckFormat(writer_);
    if (!version.ok()) return version.status();
    sqlite3_db_config(writer_.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, nullptr);

    // A file put back from a backup may have been open to others, and so the two made beside it.
    for (const char* suffix : {"", "-wal", "-shm"}) chmod((path + suffix).c_str(), kPrivateFile);
    // FULL syncs the log at each commit. The query makes the log's file.
    writer_.RunScript("PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL; PRAGMA user_version");
    // Savepoints must not need a temporary file, nor a deletion as much log as it frees.
    writer_.RunScript(
        "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST; PRAGMA foreign_keys = ON;"
        "PRAGMA cache_size = -16384");
    Migrate(writer_, *version);
    if (!writer_.status().ok()) return writer_.status();
    if (absl::Status opened = room_.Open(path, writer_); !opened.ok()) return opened;
    log_.Start();
    if (!writer_.status().ok()) return writer_.status();

    for (int i = 0; i < kReaders; ++i) {
      Connection& reader = readers_.emplace_back(path, vfs);
      if (reader.status().ok()) sqlite3_busy_timeout(reader.handle(), kLockWaitMilliseconds);
      // The query opens the log now, while there are descriptors to be had.
      reader.RunScript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; PRAGMA user_version");
      if (!reader.status().ok()) return reader.status();
      StartThread("luad-db-read", [this, &reader] { ServeReads(reader); });
    }
    StartThread("luad-db-write", [this] { ServeWrites(); });
    return absl::OkStatus();
  }

  void WriteFor(std::string name_space, uint64_t added_bytes, Work work, Done done,
                Shed shed) override {
    PushWrite({std::move(work), std::move(done), added_bytes, added_bytes >= kLargeWriteBytes,
               std::move(name_space), std::move(shed)});
  }

  void WriteAlone(Work work, Done done) override {
    PushWrite({.work = std::move(work), .done = std::move(done), .alone = true});
  }

  absl::Status Claim(uint64_t written_bytes, uint64_t added_bytes) override {
    return room_.Claim(writer_, written_bytes, added_bytes);
  }

  uint64_t Room(uint64_t written_bytes, bool exact) override {
    return room_.Room(writer_, written_bytes, exact);
  }

  void Read(Work work, Done done) override {
    {
      const std::lock_guard lock(mutex_);
      reads_.push_back({std::move(work), std::move(done)});
      ++unfinished_;
    }
    read_queued_.notify_one();
  }

  void Drain() override {
    std::unique_lock lock(mutex_);
    drained_.wait(lock, [this] { return unfinished_ == 0; });
  }

  [[nodiscard]] uint64_t commits() const override { return commits_; }

 private:
  void StartThread(const char* name, std::function<void()> serve) {
    pthread_setname_np(threads_.emplace_back(std::move(serve)).native_handle(), name);
  }

  void PushWrite(Request request) {
    const std::string party = request.name_space;
    {
      const std::lock_guard lock(mutex_);
      writes_.Push(party, std::move(request));
      ++unfinished_;
    }
    write_queued_.notify_one();
  }

  // Waits for a read, and moves it to `taken`. False means that none will come.
  bool TakeRead(std::vector<Request>& taken) {
    std::unique_lock lock(mutex_);
    read_queued_.wait(lock, [this] { return closing_ || !reads_.empty(); });
    if (reads_.empty()) return false;
    taken.push_back(std::move(reads_.front()));
    reads_.pop_front();
    return true;
  }

  // The same for the first write of a commit. A further one must be there already, and be fit to
  // share it.
  bool TakeWrite(std::vector<Request>& taken) {
    std::unique_lock lock(mutex_);
    if (turn_start_) writes_.EndTurn(writer_.bound_bytes() - *turn_start_);
    turn_start_.reset();
    if (taken.empty()) write_queued_.wait(lock, [this] { return closing_ || !writes_.empty(); });
    if (writes_.empty() || (!taken.empty() && writes_.Next().alone)) return false;
    const std::string& party = taken.emplace_back(writes_.Take()).name_space;
    turn_start_ = writer_.bound_bytes();
    if (last_party_ && party != *last_party_) short_until_ = commits_ + kShortCommits;
    last_party_ = party;
    return true;
  }

  void Finish(std::vector<Request>& taken) {
    for (Request& request : taken) {
      if (request.done) request.done(std::move(request.status));
    }
    const size_t count = taken.size();
    taken.clear();
    const std::lock_guard lock(mutex_);
    unfinished_ -= count;
    if (unfinished_ == 0) drained_.notify_all();
  }

  void ServeReads(Connection& db) {
    for (std::vector<Request> taken; TakeRead(taken);) {
      db.Execute("BEGIN");
      Run(db, taken.front()).IgnoreError();
      if (InTransaction(db)) db.Execute("COMMIT");
      taken.front().status.Update(db.TakeStatus());
      Finish(taken);
    }
  }

  void ServeWrites() {
    for (std::vector<Request> taken; TakeWrite(taken);) {
      absl::Status committed = log_.MakeRoom();
      if (committed.ok()) committed = Commit(taken);
      for (Request& request : taken) request.status.Update(committed);
      if (std::exchange(ran_out_, false)) GiveBackRoom(committed.ok());
      Finish(taken);
      log_.Trim();
    }
    log_.Stop();
  }

  void GiveBackRoom(bool committed) {
    wary_until_ = std::chrono::steady_clock::now() + kWaryTime;
    if (!committed) room_.Release();
    log_.Shrink();
  }

  absl::Status Admit(const Request& request) {
    const std::string& name_space = request.name_space;
    const uint64_t bytes = request.added_bytes;
    if (name_space.empty()) return Claim(bytes, bytes);
    const uint64_t used =
        ReadStoreBytes(writer_, name_space) + ReadScriptBytes(writer_, name_space);
    if (const uint64_t excess = BytesPastShare(*this, share_, used, bytes, bytes); excess > 0) {
      // A namespace whose share has shrunk gets back to it in steps, which keeps each commit short.
      if (!request.shed || !request.shed(writer_, std::min(excess, 2 * bytes))) {
        return PastShareError(share_);
      }
      room_.Recount();
    }
    return Claim(bytes, bytes);
  }

  void RunWrite(Request& request) {
    if (request.added_bytes > 0) request.status = Admit(request);
    if (request.status.ok()) ran_out_ |= absl::IsResourceExhausted(Run(writer_, request));
  }

  // Commits the one request in `taken` with those that it adds from the queue.
  absl::Status Commit(std::vector<Request>& taken) {
    Connection& db = writer_;
    const uint64_t bytes_before = db.bound_bytes();
    const bool alone =
        taken.front().alone || log_.cramped() || std::chrono::steady_clock::now() < wary_until_;
    db.Execute("BEGIN IMMEDIATE");
    while (db.status().ok()) {
      Request& request = taken.back();
      // The first has nobody before it to spare, and a savepoint copies each page that changes.
      const bool first = taken.size() == 1;
      if (!first) db.Execute("SAVEPOINT request");
      RunWrite(request);
      // After some errors SQLite undoes the whole transaction by itself.
      if (!InTransaction(db)) return request.status;
      if (first && !request.status.ok()) break;
      if (!request.status.ok()) db.Execute("ROLLBACK TO request");
      if (!first) db.Execute("RELEASE request");
      const uint64_t most_bytes = commits_ < short_until_ ? kShortCommitBytes : kCommitBytes;
      if (alone || taken.size() == kCommitWrites || db.bound_bytes() - bytes_before >= most_bytes ||
          !TakeWrite(taken)) {
        room_.Secure(db);
        db.Execute("COMMIT");
        if (db.status().ok()) ++commits_;
        break;
      }
    }
    absl::Status status = db.TakeStatus();
    ran_out_ |= absl::IsResourceExhausted(status);
    if (InTransaction(db)) db.Execute("ROLLBACK");
    status.Update(db.TakeStatus());
    return status;
  }

  const NamespaceShare share_;
  DiskRoom room_;
  Connection writer_;
  WriteAheadLog log_;
  bool ran_out_ = false;  // Of room, in the middle of the last transaction.
  std::chrono::steady_clock::time_point wary_until_;
  std::optional<uint64_t> turn_start_;  // The writer's bound_bytes() when an open turn began.
  std::optional<std::string> last_party_;
  uint64_t short_until_ = 0;  // A count of commits.
  std::deque<Connection> readers_;
  std::vector<std::thread> threads_;
  std::atomic<uint64_t> commits_ = 0;

  std::mutex mutex_;
  WriteTurns<Request> writes_;
  std::deque<Request> reads_;
  std::condition_variable write_queued_;
  std::condition_variable read_queued_;
  size_t unfinished_ = 0;
  std::condition_variable drained_;
  bool closing_ = false;
};

absl::Status Await(Database& database, void (Database::*queue)(Database::Work, Database::Done),
                   Database::Work work) {
  const auto result = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> future = result->get_future();
  (database.*queue)(std::move(work),
                    [result](absl::Status status) { result->set_value(std::move(status)); });
  return future.get();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Database>> Database::Open(const std::filesystem::path& folder,
                                                         DatabaseLimits limits,
                                                         const DiskProbe& probe, const Warn& warn) {
  // Otherwise every allocation takes a lock. Once SQLite is in use this fails, and does no harm.
  static const int kConfigured [[maybe_unused]] = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  // SQLite would take a relative path that starts with "file:" for a URI.
  const std::string path = std::filesystem::absolute(folder / kDatabaseFile);
  // SQLite gives the files that it makes beside this one the same mode.
  const int made = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kPrivateFile);
  if (made < 0 && errno != EEXIST) return absl::ErrnoToStatus(errno, "cannot make " + path);
  if (made >= 0) close(made);
  absl::Status started;
  for (const char* vfs : {static_cast<const char*>(nullptr), kExclusiveVfs}) {
    auto database = std::make_shared<SqliteDatabase>(path, vfs, limits, probe, warn);
    started = database->Start(path, vfs);
    if (started.ok()) return database;
    if (!absl::IsResourceExhausted(started)) break;
  }
  return absl::Status(started.code(),
                      fmt::format("cannot use {}: {}", path, std::string(started.message())));
}

absl::Status Database::WriteAndWait(Work work) {
  return Await(*this, &Database::Write, std::move(work));
}

absl::Status Database::ReadAndWait(Work work) {
  return Await(*this, &Database::Read, std::move(work));
}

}  // namespace luad::storage
