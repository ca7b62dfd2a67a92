// Ways to ask the database, to hold it up, and to fill its disk.

#pragma once

#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include <csignal>
#include <future>

#include "storage/database.h"

namespace luad::testing {

MATCHER_P2(Fails, code, part, "") {
  return arg.code() == code && std::string(arg.message()).find(part) != std::string::npos;
}

// The first column of the first row.
inline int64_t Number(storage::Database& database, storage::Sql sql) {
  int64_t number = -1;
  const absl::Status status = database.ReadAndWait([&](storage::Connection& db) {
    number = db.QueryInteger(sql);
    return absl::OkStatus();
  });
  EXPECT_EQ(status, absl::OkStatus());
  return number;
}

inline void RunSql(storage::Database& database, const std::string& sql) {
  const absl::Status status = database.WriteAndWait([&](storage::Connection& db) {
    db.RunScript(sql);
    return absl::OkStatus();
  });
  ASSERT_EQ(status, absl::OkStatus());
}

// While it lives, one of the database's threads is busy, and work queues up behind it.
template <void (storage::Database::*kQueue)(storage::Database::Work, storage::Database::Done)>
class Stalled {
 public:
  explicit Stalled(storage::Database& database) {
    const auto stalled = std::make_shared<std::promise<void>>();
    std::future<void> reached = stalled->get_future();
    (database.*kQueue)([](storage::Connection&) { return absl::OkStatus(); },
                       [stalled, resumed = resume_.get_future().share()](const absl::Status&) {
                         stalled->set_value();
                         resumed.wait();
                       });
    reached.wait();
  }
  ~Stalled() { resume_.set_value(); }

 private:
  std::promise<void> resume_;
};

using StalledWriter = Stalled<&storage::Database::Write>;
using StalledReader = Stalled<&storage::Database::Read>;

// Puts a disk of 16 MiB at `folder`, which only this thread and what it starts can see. False if
// the process may not.
inline bool MountSmallDisk(const std::filesystem::path& folder) {
  return unshare(CLONE_NEWNS) == 0 &&
         mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
         mount("tmpfs", folder.c_str(), "tmpfs", 0, "size=16m") == 0;
}

// While it lives, this process can write no file beyond `bytes`.
class FullDisk {
 public:
  explicit FullDisk(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit = {bytes, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
  }
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_ = {};
};

}  // namespace luad::testing
