#include "runtime/vm/running_script.h"

#include <fmt/format.h>

#include <array>

#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

std::string NewId(Context& context) {
  uint64_t bits = 0;
  context.FillRandom({&bits, 1});
  return fmt::format("{:014x}", bits >> 8);
}

}  // namespace

size_t SourceBytes(const ScriptSpec& spec) {
  size_t bytes = spec.source.size();
  for (const ModuleSource& module : spec.modules) {
    bytes += module.name.size() + module.file.size() + module.source.size();
  }
  return bytes;
}

std::string_view ErrorKindName(ErrorKind kind) {
  static constexpr std::array kNames = {"syntax",    "runtime",  "cpu",   "memory",     "timeout",
                                        "cancelled", "deadlock", "value", "interrupted"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view LogLevelName(LogLevel level) {
  static constexpr std::array kNames = {"debug", "info", "warn", "error"};
  return kNames[static_cast<size_t>(level)];
}

RunningScript::RunningScript(Context& context, ScriptSpec spec,
                             std::shared_ptr<ScriptObserver> observer,
                             std::function<void(RunningScript&)> on_end)
    : context_(context),
      id_(NewId(context)),
      spec_(std::move(spec)),
      budget_(std::make_shared<Budget>(spec_.limits.memory_bytes, context.memory)),
      on_end_(std::move(on_end)),
      parked_waits_(context.options.limits.parked_waits_per_script, &context.parked_waits),
      workers_(context.options.limits.workers_per_script, &context.workers),
      observer_(std::move(observer)) {}

void RunningScript::Join(Instance& instance) {
  AddActivity();
  const std::lock_guard lock(mutex_);
  if (members_.empty()) root_ = &instance;
  members_.push_back(instance);
  instance.PostStart();
  if (outcome_.failure) instance.Post(&Instance::Abort);
}

void RunningScript::Leave(Instance& instance) {
  std::unique_lock lock(mutex_);
  instance.ListItem<MemberTag>::unlink();
  instance.ListItem<PausedTag>::unlink();
  if (root_ == &instance) root_ = nullptr;
  const bool last = ended_ = members_.empty();
  CollectionDoneLocked(instance);
  lock.unlock();
  last ? Finish() : RemoveActivity();
}

void RunningScript::Finish() {
  for (const std::weak_ptr<Channel>& carrier : std::exchange(carriers_, {})) {
    if (const std::shared_ptr<Channel> channel = carrier.lock()) channel->Clear();
  }
  if (errors_not_logged_ > 0) {
    observer_->OnLog(
        LogLevel::kError,
        fmt::format("{} more errors came while the client was not reading", errors_not_logged_));
  }
  if (outcome_.failure) {
    CompleteFailure(*outcome_.failure);
    outcome_.packed_results.clear();
  }
  outcome_.usage = {
      .cpu = Duration(cpu_), .elapsed = Now() - start_, .peak_memory_bytes = budget_->peak()};
  // The host may hold on to this object for long.
  budget_.reset();
  spec_ = {};
  std::exchange(observer_, nullptr)->OnFinish(std::move(outcome_));
  on_end_(*this);
}

void RunningScript::CompleteFailure(Failure& failure) {
  if (failure.traceback.empty()) {
    const bool both = !worker_traceback_.empty() && !root_traceback_.empty();
    failure.traceback = worker_traceback_ + (both ? "\n" : "") + root_traceback_;
  }
  size_t listed = 0;
  for (const auto& [worker_number, lines] : waits_) {
    for (const std::string& line : lines) {
      if (listed++ < kMostListedWaits) failure.message += "\n  " + line;
    }
  }
  if (wait_count_ > kMostListedWaits) {
    failure.message += fmt::format("\n  and {} more", wait_count_ - kMostListedWaits);
  }
}

void RunningScript::Stop(Failure failure) {
  const std::lock_guard lock(mutex_);
  StopLocked(std::move(failure));
}

void RunningScript::StopLocked(Failure failure) {
  if (ended_ || outcome_.failure) return;
  outcome_.failure = std::move(failure);
  failed_ = true;
  PostToAll(&Instance::Abort);
}

Instant RunningScript::GraceEnd(Instant now) {
  if (!failed_) return now + kGrace;
  const std::lock_guard lock(mutex_);
  return grace_end_ = std::min(grace_end_, now + kGrace);
}

void RunningScript::PostToAll(void (Instance::*method)()) {
  for (Member& member : members_) static_cast<Instance&>(member).Post(method);
}

void RunningScript::AddTraceback(std::string traceback, bool of_root) {
  const std::lock_guard lock(mutex_);
  std::string& part = of_root ? root_traceback_ : worker_traceback_;
  if (part.empty()) part = std::move(traceback);
}

bool RunningScript::ChargeCpu(Duration used) {
  const Duration before(cpu_.fetch_add(used.count(), std::memory_order_relaxed));
  return before + used <= spec_.limits.cpu;
}

void RunningScript::RemoveActivity() {
  if (--activity_ > 0) return;
  const std::lock_guard lock(mutex_);
  if (root_ != nullptr) root_->Post(&Instance::OnDeadlock);
}

bool RunningScript::deadlocked() {
  const std::lock_guard lock(mutex_);
  return outcome_.failure && outcome_.failure->kind == ErrorKind::kDeadlock;
}

void RunningScript::AddWaits(uint64_t worker_number, std::vector<std::string> lines, size_t count) {
  const std::lock_guard lock(mutex_);
  wait_count_ += count;
  waits_[worker_number] = std::move(lines);
  if (waits_.size() > kMostListedWaits) waits_.erase(std::prev(waits_.end()));
}

void RunningScript::StartCollection() {
  const std::lock_guard lock(mutex_);
  if (collections_owed_ > 0) return;
  for (Member& member : members_) {
    member.owes_collection_ = true;
    ++collections_owed_;
  }
  PostToAll(&Instance::JoinCollection);
}

void RunningScript::CollectionDone(Instance& instance) {
  const std::lock_guard lock(mutex_);
  CollectionDoneLocked(instance);
}

void RunningScript::CollectionDoneLocked(Member& member) {
  if (!std::exchange(member.owes_collection_, false) || --collections_owed_ > 0) return;
  if (const Budget* passed = budget_->JudgeLiveData()) StopLocked(MemoryFailure(*passed));
  PostToAll(&Instance::LeaveCollection);
}

Failure RunningScript::MemoryFailure(const Budget& passed) const {
  const std::string limit = FormatBytes(passed.limit());
  return {ErrorKind::kMemory, &passed == budget_.get()
                                  ? "the script passed its memory limit of " + limit
                                  : "all scripts together passed the memory limit of " + limit +
                                        ", and this one holds more than its share"};
}

void RunningScript::AddCarrier(const std::shared_ptr<Channel>& channel) {
  const std::lock_guard lock(mutex_);
  if (carriers_.size() == carriers_.capacity()) {
    std::erase_if(carriers_, [](const auto& carrier) { return carrier.expired(); });
    carriers_.reserve(2 * carriers_.size());
  }
  carriers_.push_back(channel);
}

void RunningScript::LogError(std::string_view text) {
  constexpr size_t kMostUnreadBytes = 1 * kMiB;
  Tell([this, text](ScriptObserver& observer) {
    const std::string line = Shortened(text);
    unread_log_bytes_ = output_paused_ ? unread_log_bytes_ + line.size() : 0;
    if (unread_log_bytes_ <= kMostUnreadBytes) return observer.OnLog(LogLevel::kError, line);
    ++errors_not_logged_;
    return Flow::kContinue;
  });
}

// The observer may have asked to resume before its request to pause arrives here.
void RunningScript::PauseOutput(uint64_t resumes_before) {
  const std::lock_guard lock(mutex_);
  if (resumes_ == resumes_before) output_paused_ = true;
}

bool RunningScript::AddPaused(Instance& instance) {
  const std::lock_guard lock(mutex_);
  if (output_paused_ && !instance.ListItem<PausedTag>::is_linked()) paused_.push_back(instance);
  return output_paused_;
}

void RunningScript::ResumeOutput() {
  const std::lock_guard lock(mutex_);
  ++resumes_;
  output_paused_ = false;
  while (Member* member = PopFront(paused_)) {
    static_cast<Instance*>(member)->Post(&Instance::ResumeOutput);
  }
}

}  // namespace luad
