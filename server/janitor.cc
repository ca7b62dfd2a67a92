#include "server/janitor.h"

#include <pthread.h>

#include <chrono>
#include <utility>

namespace luad::server {
namespace {

constexpr std::chrono::seconds kRound(1);
constexpr int kBusyRoundsBetweenTidyings = 10;
// The second gets what was freed by the last commits and by the first.
constexpr int kQuietRounds = 2;

}  // namespace

void Janitor::Start(std::function<void()> tidy) {
  thread_ = std::jthread(
      [this, tidy = std::move(tidy)](const std::stop_token& stop) { Run(stop, tidy); });
}

void Janitor::Wake() {
  const std::lock_guard lock(mutex_);
  touched_ = true;
  changed_.notify_one();
}

void Janitor::Run(const std::stop_token& stop, const std::function<void()>& tidy) {
  pthread_setname_np(pthread_self(), "luad-janitor");
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return touched_.load(); })) {
    for (int busy = 0, quiet = 0; quiet < kQuietRounds;) {
      touched_ = false;
      changed_.wait_for(lock, stop, kRound, [] { return false; });
      if (stop.stop_requested()) return;
      quiet = touched_ ? 0 : quiet + 1;
      if (quiet == 0 && ++busy % kBusyRoundsBetweenTidyings != 0) continue;
      lock.unlock();
      tidy();
      lock.lock();
    }
  }
}

}  // namespace luad::server
