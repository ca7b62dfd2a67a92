#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

namespace luad::server {

// Says when the daemon's threads should give freed memory back: soon after work has ended, now and
// then while it goes on, and never while there is none. A thread cannot tell by itself, since what
// it has allocated is often freed later by another.
class Janitor {
 public:
  // There has been work. Any thread may call it, also before Start and after Stop.
  void Touch() {
    if (!touched_.load(std::memory_order_relaxed)) Wake();
  }

  // `tidy` runs on the janitor's thread, and asks the others.
  void Start(std::function<void()> tidy);
  void Stop() { thread_ = {}; }

 private:
  void Wake();
  void Run(const std::stop_token& stop, const std::function<void()>& tidy);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::atomic<bool> touched_ = false;
  std::jthread thread_;
};

}  // namespace luad::server
