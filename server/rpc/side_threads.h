#pragma once

#include <pthread.h>

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "server/limits.h"
#include "server/state/turns.h"

namespace luad::server {

// Run work that would hold up the network thread. A namespace's work runs in order, on one of them
// at a time, so it leaves the rest to others.
class SideThreads {
 public:
  explicit SideThreads(std::function<void()> tidy) : tidy_(std::move(tidy)) {
    threads_.reserve(kSideThreads);
    for (int i = 0; i < kSideThreads; ++i) {
      threads_.emplace_back([this](const std::stop_token& stop) { Run(stop); });
    }
  }

  void Post(const std::string& name_space, Turns::Work work) {
    const std::lock_guard lock(mutex_);
    turns_.Add(name_space, std::move(work));
    if (turns_.ready()) changed_.notify_one();
  }

  // Has each thread run `tidy` when it has nothing to do.
  void Tidy() {
    const std::lock_guard lock(mutex_);
    ++tidyings_;
    changed_.notify_all();
  }

 private:
  void Run(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "luad-side");
    uint64_t tidied = 0;
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return turns_.ready() || tidied != tidyings_; })) {
      if (turns_.ready()) {
        Turns::Turn turn = turns_.Take();
        lock.unlock();
        std::exchange(turn.work, nullptr)();
        lock.lock();
        turns_.End(turn.name_space);
      } else {
        tidied = tidyings_;
        lock.unlock();
        tidy_();
        lock.lock();
      }
    }
  }

  const std::function<void()> tidy_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  Turns turns_{1};
  uint64_t tidyings_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace luad::server
