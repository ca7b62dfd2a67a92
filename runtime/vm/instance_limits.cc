// The ways in which an instance fails: its limits, a deadlock, and errors that nobody joins.

#include <fmt/format.h>

#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/traceback.h"

namespace luad {
namespace {

// Long enough that a task joined in the usual way is not reported.
constexpr Duration kUnjoinedDelay = std::chrono::milliseconds(750);

}  // namespace

void Instance::Charge(size_t bytes) {
  outside_bytes_ += bytes;
  memory_->Charge(bytes);
  CheckBudget();
}

void Instance::Refund(size_t bytes) {
  outside_bytes_ -= bytes;
  memory_->Refund(bytes);
}

void Instance::CheckBudget() {
  if (script_->budget()->WantsCollection()) luad_interrupt(&vm_);
}

bool Instance::Collect(lua_State* L) {
  const bool was_stopping = task_->stopping();
  for (int cycles = 0; cycles < kCyclesInFullCollection;) {
    cycles += lua_gc(L, LUA_GCSTEP, 0);
    SetAsideIfDue(L);
    if (task_->forced() || task_->stopping() != was_stopping) return false;
  }
  return true;
}

void Instance::EnforceMemoryLimit(lua_State* L) {
  Budget& budget = *script_->budget();
  if (aborting_ || !budget.WantsCollection() || !Collect(L)) return;
  memory_->Settle();
  if (const Budget* passed = budget.JudgeLiveData()) FailForMemory(*passed);
}

bool Instance::FailIfRefused() {
  const Budget* budget = vm_.heap().TakeRefusal();
  if (budget == nullptr) return false;
  // Each refusal costs the whole VM a collection, so a <close> handler gets no second one.
  if (aborting_) OnGraceOver();
  FailForMemory(*budget);
  return true;
}

void Instance::FailForMemory(const Budget& budget) {
  const std::string limit = FormatBytes(budget.limit());
  Fail({ErrorKind::kMemory, &budget == script_->budget().get()
                                ? "the script passed its memory limit of " + limit
                                : "all scripts together passed the memory limit of " + limit +
                                      ", and this one holds more than its share"});
}

void Instance::OnDeadline() {
  Fail({ErrorKind::kTimeout,
        "the script passed its time limit of " + FormatDuration(script_->spec().limits.timeout)});
}

void Instance::FailForDeadlock() {
  constexpr int kMostListed = 20;
  std::string message = "deadlock: every task waits for another";
  int count = 0;
  for (const Task& task : live_) {
    if (++count > kMostListed) continue;
    message += fmt::format("\n  {} waits {}{}", TaskName(task), task.wait()->Describe(),
                           DescribePlace(task.wait()->thread()));
  }
  if (count > kMostListed) message += fmt::format("\n  and {} more", count - kMostListed);
  Fail({ErrorKind::kDeadlock, std::move(message)});
}

void Instance::Fail(Failure failure) {
  script_->Stop(std::move(failure));
  Abort();
}

void Instance::Abort() {
  if (std::exchange(aborting_, true)) return;
  for (Task& task : live_) task.Cancel();
  paused_ = false;
  Announce();
}

void Instance::OnGraceOver() {
  forced_ = true;
  for (Task& task : live_) task.Force();
  ResumeOutput();
}

void Instance::NoteWhereStopped(lua_State* L) {
  if (!aborting_ || std::exchange(noted_where_stopped_, true)) return;
  std::string traceback;
  AppendTraceback(L, 0, traceback);
  if (L != task_->thread()) AppendTraceback(task_->thread(), 0, traceback);
  script_->SetTraceback(std::move(traceback));
}

void Instance::OnUnjoinedError(const Task& task, Failure failure) {
  if (task.is_main()) {
    noted_where_stopped_ = true;
    return Fail(std::move(failure));
  }
  Charge(unjoined_.Add(task.id(), std::move(failure)));
  if (!unjoined_timer_.armed()) vm_.timers().Arm(unjoined_timer_, Now() + kUnjoinedDelay);
}

void Instance::OnErrorJoined(const Task& task) { Refund(unjoined_.Remove(task.id())); }

void Instance::LogUnjoined() {
  for (const std::string& line : unjoined_.TakeReports()) LogError(line);
}

void Instance::LogCleanupError(const Task& task, std::string_view message) {
  constexpr size_t kMostLogged = 10;
  if (++cleanup_errors_ > kMostLogged) return;
  LogError(fmt::format("{} failed while it was being cancelled: {}", TaskName(task),
                       Shortened(message)));
}

// Outside a task nothing can be set aside, so these lines are few, and ignore a request to pause.
void Instance::LogError(std::string_view text) {
  script_->Tell([text](ScriptObserver& observer) {
    return observer.OnLog(LogLevel::kError, Shortened(text));
  });
}

}  // namespace luad
