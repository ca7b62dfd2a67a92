#include "server/state/keeper.h"

#include <pthread.h>

#include <future>

namespace luad::server {

Keeper::Keeper(storage::Database& database) : database_(database), thread_([this] { Run(); }) {}

Keeper::~Keeper() { Stop(); }

void Keeper::Post(Task task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.notify_one();
}

void Keeper::After(Duration delay, Task task) {
  const std::lock_guard lock(mutex_);
  const auto timer = timers_.emplace(Clock::now() + delay, std::move(task));
  if (timer == timers_.begin()) changed_.notify_one();
}

void Keeper::Write(size_t added_bytes, storage::Database::Work work,
                   std::function<void(absl::Status)> done) {
  database_.Write(added_bytes, std::move(work), OnThisThread(std::move(done)));
}

void Keeper::RunAndWait(const Task& task) {
  const auto packaged = std::make_shared<std::packaged_task<void()>>(task);
  const std::future<void> ran = packaged->get_future();
  Post([packaged] { (*packaged)(); });
  ran.wait();
}

void Keeper::Stop() {
  if (!thread_.joinable()) return;
  Post([this] { stopping_ = true; });
  thread_.join();
  // The database lets go of its functions after it has run them, and they may hold scripts.
  database_.Drain();
  timers_.clear();
}

storage::Database::Done Keeper::OnThisThread(storage::Database::Done done) {
  const std::lock_guard lock(mutex_);
  ++awaited_;
  return [this, done = std::move(done)](absl::Status status) mutable {
    const std::lock_guard lock(mutex_);
    --awaited_;
    tasks_.emplace_back([done = std::move(done), status = std::move(status)] { done(status); });
    changed_.notify_one();
  };
}

void Keeper::Run() {
  pthread_setname_np(pthread_self(), "luad-keeper");
  std::vector<Task> running;
  std::unique_lock lock(mutex_);
  while (!stopping_ || !tasks_.empty() || awaited_ > 0) {
    running.swap(tasks_);
    while (!stopping_ && !timers_.empty() && timers_.begin()->first <= Clock::now()) {
      running.push_back(std::move(timers_.extract(timers_.begin()).mapped()));
    }
    if (!running.empty()) {
      lock.unlock();
      for (Task& task : running) std::exchange(task, nullptr)();
      running.clear();
      lock.lock();
    } else if (stopping_ || timers_.empty()) {
      changed_.wait(lock);
    } else {
      changed_.wait_until(lock, timers_.begin()->first);
    }
  }
}

}  // namespace luad::server
