#include "server/state/keeper.h"

#include <pthread.h>

#include <future>
#include <optional>

#include "server/allocator.h"
#include "server/state/tables.h"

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

void Keeper::PostFor(const std::string& name_space, Task task) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;  // It may hold parts of a server that is destroyed before we are.
  questions_.Add(name_space, std::move(task));
  changed_.notify_one();
}

void Keeper::Tidy() {
  Post(ReleaseMemory);
  const auto nothing = [](storage::Connection&) { return absl::OkStatus(); };
  const auto release = [](const absl::Status&) { ReleaseMemory(); };
  database_.Write(nothing, release);
  // Each stays a moment for the others, or one reader could take them all.
  const auto last = std::make_shared<std::promise<void>>();
  const std::shared_future<void> all_came = last->get_future();
  for (int i = 0; i < storage::kReaders; ++i) {
    database_.Read(nothing, [i, last, all_came](const absl::Status&) {
      if (i == storage::kReaders - 1) last->set_value();
      all_came.wait_for(std::chrono::milliseconds(20));
      ReleaseMemory();
    });
  }
}

void Keeper::Write(const std::string& name_space, size_t added_bytes, storage::Database::Work work,
                   std::function<void(absl::Status)> done) {
  database_.WriteFor(name_space, added_bytes, std::move(work), OnThisThread(std::move(done)),
                     [name_space](storage::Connection& db, uint64_t bytes) {
                       return tables::ShedJobs(db, name_space, bytes);
                     });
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

void Keeper::QueueRead(const std::string& name_space, storage::Database::Work work,
                       storage::Database::Done done) {
  waiting_reads_.Add(name_space);
  reads_.Add(name_space, [=, this, work = std::move(work), done = std::move(done)]() mutable {
    database_.Read(std::move(work),
                   OnThisThread([=, this, done = std::move(done)](const absl::Status& status) {
                     reads_.End(name_space);
                     StartReads();
                     done(status);
                   }));
  });
  StartReads();
}

void Keeper::StartReads() {
  while (reads_.ready()) {
    const Turns::Turn read = reads_.Take();
    read.work();
    waiting_reads_.Remove(read.name_space);
    if (waiting_reads_.Of(read.name_space) == 0 && held_up_.erase(read.name_space) > 0) {
      const std::lock_guard lock(mutex_);
      questions_.End(read.name_space);
    }
  }
}

void Keeper::Answer(Turns::Turn question) {
  std::exchange(question.work, nullptr)();
  if (waiting_reads_.Of(question.name_space) > 0) {
    held_up_.insert(question.name_space);
    return;
  }
  const std::lock_guard lock(mutex_);
  questions_.End(question.name_space);
}

void Keeper::Run() {
  pthread_setname_np(pthread_self(), "luad-keeper");
  std::vector<Task> running;
  std::unique_lock lock(mutex_);
  while (!stopping_ || !tasks_.empty() || questions_.ready() || awaited_ > 0) {
    running.swap(tasks_);
    while (!stopping_ && !timers_.empty() && timers_.begin()->first <= Clock::now()) {
      running.push_back(std::move(timers_.extract(timers_.begin()).mapped()));
    }
    std::optional<Turns::Turn> question;
    if (questions_.ready()) question = questions_.Take();
    if (!running.empty() || question) {
      lock.unlock();
      for (Task& task : running) std::exchange(task, nullptr)();
      running.clear();
      if (question) Answer(*std::move(question));
      lock.lock();
    } else if (stopping_ || timers_.empty()) {
      changed_.wait(lock);
    } else {
      changed_.wait_until(lock, timers_.begin()->first);
    }
  }
  stopped_ = true;
}

}  // namespace luad::server
