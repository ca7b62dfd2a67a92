#include "runtime/vm/running_script.h"

#include <fmt/format.h>

#include <array>

#include "runtime/vm/census.h"
#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {

std::string NewScriptId(Context& context) {
  uint64_t bits = 0;
  context.FillRandom({&bits, 1});
  return fmt::format("{:014x}", bits >> 8);
}

size_t SourceBytes(const ScriptSpec& spec) {
  size_t bytes = spec.source.size();
  for (const ModuleSource& module : spec.modules) {
    bytes += module.name.size() + module.file.size() + module.source.size();
  }
  return bytes;
}

size_t Footprint(const ScriptSpec& spec) {
  return SourceBytes(spec) + spec.modules.capacity() * sizeof(ModuleSource) +
         spec.packed_args.size();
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

RunningScript::RunningScript(Context& context, std::shared_ptr<Namespace> space, ScriptSpec spec,
                             std::shared_ptr<ScriptObserver> observer,
                             std::function<void(RunningScript&)> on_end, Role role)
    : context_(context),
      role_(role),
      id_(spec.id.empty() ? NewScriptId(context) : spec.id),
      space_(std::move(space)),
      spec_(std::move(spec)),
      wall_start_(std::chrono::system_clock::now()),
      budget_(std::make_shared<Budget>(spec_.limits.memory_bytes, space_->memory)),
      group_(std::make_shared<Pool::Group>(space_->cpu)),
      on_end_(std::move(on_end)),
      parked_waits_(context.options.limits.parked_waits_per_script, &space_->parked_waits),
      workers_(context.options.limits.workers_per_script, &space_->workers),
      cpu_(lasting() ? kForever : spec_.limits.cpu),
      observer_(std::move(observer)) {}

// It cannot wait or start workers, and nobody can look it up.
RunningScript::RunningScript(std::shared_ptr<RunningScript> parent, ScriptSpec spec,
                             std::shared_ptr<ScriptObserver> observer)
    : context_(parent->context_),
      parent_(std::move(parent)),
      role_(Role::kChild),
      space_(parent_->space_),
      spec_(std::move(spec)),
      budget_(std::make_shared<Budget>(spec_.limits.memory_bytes, parent_->children_budget())),
      parked_waits_(0),
      workers_(0),
      cpu_(spec_.limits.cpu),
      observer_(std::move(observer)) {}

Instant RunningScript::deadline() const {
  return role_ == Role::kRepl ? kNever : After(start_, spec_.limits.timeout);
}

// Apart from the script's own, so that a child which hoards cannot make its parent fail.
std::shared_ptr<Budget> RunningScript::children_budget() {
  const std::lock_guard lock(mutex_);
  if (!children_budget_) {
    children_budget_ = std::make_shared<Budget>(spec_.limits.memory_bytes, space_->memory);
  }
  return children_budget_;
}

void RunningScript::Join(std::span<Instance* const> instances) {
  activity_ += instances.size();
  const std::lock_guard lock(mutex_);
  for (Instance* instance : instances) {
    if (members_.empty()) root_ = instance;
    members_.push_back(*instance);
    if (instance->place() != Place::kRoot) ++worker_count_;
    instance->PostStart();
    if (outcome_.failure) instance->Post(&Instance::Abort);
  }
}

void RunningScript::Leave(Instance& instance) {
  std::unique_lock lock(mutex_);
  instance.ListItem<MemberTag>::unlink();
  instance.ListItem<PausedTag>::unlink();
  if (root_ == &instance) root_ = nullptr;
  if (instance.place() != Place::kRoot) --worker_count_;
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
  } else if (lasting()) {
    outcome_.packed_results = std::string("\x90");  // An empty array.
  }
  outcome_.usage = UsageSoFar();
  // The host may hold on to this object for long.
  budget_.reset();
  children_budget_.reset();
  std::exchange(spec_, {});  // Assigning would keep the strings' buffers.
  std::exchange(observer_, nullptr)->OnFinish(std::move(outcome_));

  std::unique_lock lock(mutex_);
  finished_ = true;
  lock.unlock();
  for (const auto& done : std::exchange(awaiting_end_, {})) done(failure_kind_);
  if (on_end_) on_end_(*this);
}

Usage RunningScript::UsageSoFar() const {
  return {.cpu = cpu_.used(), .elapsed = Now() - start_, .peak_memory_bytes = budget_->peak()};
}

std::optional<ScriptStatus> RunningScript::Status() {
  const std::lock_guard lock(mutex_);
  if (ended_) return std::nullopt;
  return ScriptStatus{.name = spec_.name,
                      .started = wall_start_,
                      .usage = UsageSoFar(),
                      .memory_bytes = budget_->used(),
                      .workers = worker_count_};
}

void RunningScript::Inspect(std::function<void(Inspection)> done) {
  // Before the lock, since letting go of it may run `done`.
  std::shared_ptr<Census> census;
  const std::lock_guard lock(mutex_);
  census = census_.lock();
  if (!census) {
    census_ = census = std::make_shared<Census>();
    for (Member& member : members_) census->Visit(static_cast<Instance&>(member));
  }
  census->AddReader(std::move(done));
}

void RunningScript::ForEachInstance(const std::function<void(Instance&)>& visit) {
  const std::lock_guard lock(mutex_);
  for (Member& member : members_) visit(static_cast<Instance&>(member));
}

void RunningScript::WhenEnded(std::function<void(std::optional<ErrorKind>)> done) {
  std::unique_lock lock(mutex_);
  if (!finished_) return awaiting_end_.push_back(std::move(done));
  lock.unlock();
  done(failure_kind_);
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
  failure_kind_ = failure.kind;
  outcome_.failure = std::move(failure);
  failed_ = true;
  PostToAll(&Instance::Abort);
}

std::optional<Failure> RunningScript::failure() {
  const std::lock_guard lock(mutex_);
  if (!outcome_.failure) return std::nullopt;
  return Failure{outcome_.failure->kind, outcome_.failure->message};
}

Instant RunningScript::GraceEnd(Instant now) {
  // A child holds nothing that needs closing, and a second is far more than most are allowed.
  if (role_ == Role::kChild) return now;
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
  if (parent_ && !parent_->ChargeCpu(used)) parent_->Stop(parent_->CpuFailure());
  return cpu_.Spend(used);
}

Failure RunningScript::CpuFailure() const { return luad::CpuFailure("the script", cpu_.limit()); }

Failure RunningScript::TimeoutFailure() const {
  const Duration limit = spec_.limits.timeout;
  if (role_ != Role::kService) return luad::TimeoutFailure("the script", limit);
  return {ErrorKind::kTimeout, "the service did not load within " + FormatDuration(limit)};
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
  StartCollectionLocked();
}

void RunningScript::StartCollectionLocked() {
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
  live_bytes_ = HeldBytes();
  being_measured_ = has_run_ = false;
  if (const Budget* passed = budget_->JudgeLiveData()) StopLocked(MemoryFailure(*passed));
  PostToAll(&Instance::LeaveCollection);
}

size_t RunningScript::HeldBytes() const {
  return budget_->used() + (children_budget_ ? children_budget_->used() : 0);
}

void RunningScript::Measure() {
  const std::lock_guard lock(mutex_);
  if (!ended_ && !has_run_ && live_bytes_ == HeldBytes()) return;
  live_bytes_.reset();
  if (collections_owed_ == 0) being_measured_ = !members_.empty();
  StartCollectionLocked();
}

std::optional<size_t> RunningScript::live_bytes() {
  const std::lock_guard lock(mutex_);
  // With no collection under way and none done, it had yet to start or has ended.
  return collections_owed_ > 0 ? live_bytes_ : live_bytes_.value_or(0);
}

Failure RunningScript::MemoryFailure(const Budget& passed) const {
  const std::string limit = FormatBytes(passed.limit());
  const bool is_total = &passed == context_.memory.get();
  // Only for the total may another thread be the caller, and `budget_` be gone.
  if (!is_total && &passed == budget_.get()) {
    return {ErrorKind::kMemory, "the script passed its memory limit of " + limit};
  }
  return {ErrorKind::kMemory,
          fmt::format("{} together passed the memory limit of {}, and this one holds more than its "
                      "share",
                      is_total ? "all scripts" : "a script's children", limit)};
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
