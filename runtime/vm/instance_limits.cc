// The ways in which an instance fails: its limits, a deadlock, and errors that nobody joins.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/vm/errand.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/traceback.h"

namespace luad {
namespace {

// Long enough that a task joined in the usual way is not reported.
constexpr Duration kUnjoinedDelay = std::chrono::milliseconds(750);

}  // namespace

void Instance::OnDeadline() { FailScript(script_->TimeoutFailure()); }

void Instance::OnDeadlock() {
  std::string message = "every task waits for another";
  if (host_task_ == nullptr) return FailScript({ErrorKind::kDeadlock, std::move(message)});
  std::vector<std::string> lines;
  DescribeWaits(lines);
  InterruptHost(fmt::format("deadlock: {}\n  {}", message, fmt::join(lines, "\n  ")));
}

// Describes the first few, and returns how many there are.
size_t Instance::DescribeWaits(std::vector<std::string>& lines) const {
  size_t count = 0;
  for (const Task& task : live_) {
    const Wait* wait = task.wait();
    if (wait == nullptr || wait->thread() == nullptr || ++count > kMostListedWaits) continue;
    lines.push_back(fmt::format("{} waits {}{}", TaskName(task), wait->Describe(),
                                DescribePlace(wait->thread())));
  }
  return count;
}

void Instance::Fail(Failure failure) {
  // It may well be why the instance had to be stopped.
  if (aborting_) return script_->LogError(Report("also failed", failure));
  owes_traceback_ = false;
  if (place_ == Place::kWorker) {
    employer_->OnError(std::move(failure));
  } else {
    script_->Stop(std::move(failure));
  }
  Abort();
}

void Instance::FailScript(Failure failure) {
  owes_traceback_ = owes_traceback_ || !aborting_;
  script_->Stop(std::move(failure));
  Abort();
}

void Instance::Abort() {
  if (std::exchange(aborting_, true)) return;
  if (script_->deadlocked()) {
    std::vector<std::string> lines;
    const size_t count = DescribeWaits(lines);
    script_->AddWaits(worker_number_, std::move(lines), count);
  }
  StopTasks();
  // From here on it counts as active: the grace period will end it.
  Unstick();
  paused_ = false;
  if (script_->failed()) DropCollection();
  Announce();
}

// No task has a turn until all are told, though that may take several slices.
void Instance::StopTasks() {
  next_to_stop_ = live_.empty() ? nullptr : &live_.front();
  last_id_to_stop_ = last_task_id_;
  StopMoreTasks();
  if (next_to_stop_ == nullptr) return;
  slice_over_ = true;
  if (task_ != nullptr) forced_ ? task_->Force() : task_->Cancel();
}

void Instance::StopMoreTasks() {
  constexpr int kTasksAtOnce = 4096;
  for (int i = 0; i < kTasksAtOnce && next_to_stop_ != nullptr; ++i) {
    Task& task = *std::exchange(next_to_stop_, NextOf(live_, *next_to_stop_));
    if (task.id() <= last_id_to_stop_) forced_ ? task.Force() : task.Cancel();
  }
}

// It starts once the handlers could, however long the wait for this turn was.
void Instance::StartGrace(Instant now) {
  if (!aborting_ || forced_ || grace_timer_.armed()) return;
  const Instant end = script_->GraceEnd(now);
  end <= now ? ForceTasks() : vm_.timers().Arm(grace_timer_, end);
}

void Instance::ForceTasks() {
  Abort();
  forced_ = true;
  paused_ = false;
  DropCollection();
  StopTasks();
  Announce();
}

void Instance::NoteWhereStopped(lua_State* L) {
  if (!aborting_ || !owes_traceback_) return;
  std::string traceback = TaskTraceback(L, task_->thread());
  owes_traceback_ = traceback.empty();
  script_->AddTraceback(std::move(traceback), /*of_root=*/place_ != Place::kWorker);
}

void Instance::OnUnjoinedError(const Task& task, Failure failure) {
  if (task.is_main()) return Fail(std::move(failure));
  Errand* errand = task.errand();
  if (errand != nullptr && errand->IsFirst(task)) {
    // Once the script has failed, that is the reason, and not that a task was cancelled for it.
    if (!script_->failed()) errand->NoteFailure(std::move(failure));
    return;
  }
  Charge(unjoined_.Add(task.id(), TaskName(task), std::move(failure)));
  if (!unjoined_timer_.armed()) vm_.timers().Arm(unjoined_timer_, Now() + kUnjoinedDelay);
  errand != nullptr ? errand->NoteUnjoined(task.id()) : SettleUnjoined(task.id(), task.orphaned_);
}

void Instance::SettleUnjoined(uint64_t task_id, bool excused) {
  // Any other script has an end, at which the error fails it.
  if (!serving_ && host_ == nullptr) return;
  const Instant when = Now() + kUnjoinedDelay;
  const bool fatal = !excused && script_->role() == Role::kService;
  if (unjoined_.Expire(task_id, when, fatal) && !unjoined_timer_.armed()) {
    vm_.timers().Arm(unjoined_timer_, when);
  }
}

void Instance::OnErrorJoined(const Task& task) { Refund(unjoined_.Remove(task.id())); }

void Instance::LogUnjoined() {
  for (const std::string& line : unjoined_.TakeReports()) script_->LogError(line);
}

void Instance::OnUnjoinedTimer() {
  // Looking at most this often keeps a flood of errors to a few lines of log.
  constexpr Duration kLeastInterval = kUnjoinedDelay / 3;
  LogUnjoined();
  const Instant now = Now();
  size_t freed_bytes = 0;
  std::optional<Failure> fatal = unjoined_.TakeExpired(now, freed_bytes);
  Refund(freed_bytes);
  if (fatal && !aborting_) return Fail(*std::move(fatal));
  vm_.timers().Arm(unjoined_timer_, std::max(unjoined_.next_expiry(), now + kLeastInterval));
}

void Instance::LogCleanupError(const Task& task, std::string_view message) {
  constexpr size_t kMostLogged = 10;
  if (++cleanup_errors_ > kMostLogged) return;
  script_->LogError(fmt::format("{} failed while it was being cancelled: {}", TaskName(task),
                                Shortened(message)));
}

}  // namespace luad
