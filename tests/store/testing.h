// Ways to hold up the database, and to fill its disk.

#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <future>

#include "storage/database.h"

namespace luad::testing {

MATCHER_P2(Fails, code, part, "") {
  return arg.code() == code && std::string(arg.message()).find(part) != std::string::npos;
}

// While it lives, the writer is busy as if with a slow sync, and writes queue up behind it.
class StalledWriter {
 public:
  explicit StalledWriter(storage::Database& database) {
    const auto stalled = std::make_shared<std::promise<void>>();
    std::future<void> reached = stalled->get_future();
    database.Write([](storage::Connection&) { return absl::OkStatus(); },
                   [stalled, resumed = resume_.get_future().share()](const absl::Status&) {
                     stalled->set_value();
                     resumed.wait();
                   });
    reached.wait();
  }
  ~StalledWriter() { resume_.set_value(); }

 private:
  std::promise<void> resume_;
};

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
