#include "runtime/vm/running_script.h"

#include <fmt/format.h>

#include <array>

#include "runtime/vm/context.h"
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
      observer_(std::move(observer)) {}

void RunningScript::Stop(Failure failure) {
  const std::lock_guard lock(mutex_);
  if (ended_ || outcome_.failure) return;
  outcome_.failure = std::move(failure);
  PostToInstances(&Instance::Abort);
}

void RunningScript::ResumeOutput() {
  const std::lock_guard lock(mutex_);
  PostToInstances(&Instance::ResumeOutput);
}

// Called under the lock, which keeps an instance's VM from going away meanwhile.
void RunningScript::PostToInstances(void (Instance::*method)()) {
  for (Instance* instance : instances_) instance->Post(method);
}

void RunningScript::Join(Instance& instance) {
  const std::lock_guard lock(mutex_);
  instances_.push_back(&instance);
  instance.PostStart();
  if (outcome_.failure) instance.Post(&Instance::Abort);
}

void RunningScript::Leave(Instance& instance) {
  {
    const std::lock_guard lock(mutex_);
    std::erase(instances_, &instance);
    ended_ = true;
  }
  for (const std::weak_ptr<Channel>& carrier : std::exchange(carriers_, {})) {
    if (const std::shared_ptr<Channel> channel = carrier.lock()) channel->Clear();
  }
  if (outcome_.failure) outcome_.packed_results.clear();
  outcome_.usage = {
      .cpu = Duration(cpu_), .elapsed = Now() - start_, .peak_memory_bytes = budget_->peak()};
  // The host may hold on to this object for long.
  budget_.reset();
  spec_ = {};
  std::exchange(observer_, nullptr)->OnFinish(std::move(outcome_));
  on_end_(*this);
}

bool RunningScript::ChargeCpu(Duration used) {
  const Duration before(cpu_.fetch_add(used.count(), std::memory_order_relaxed));
  return before + used <= spec_.limits.cpu;
}

bool RunningScript::AddParkedWait(bool force) {
  const RuntimeLimits& limits = context_.options.limits;
  const size_t own = ++parked_waits_;
  const size_t all = ++context_.parked_waits;
  if (force || (own <= limits.parked_waits_per_script && all <= limits.parked_waits)) return true;
  RemoveParkedWait();
  return false;
}

void RunningScript::RemoveParkedWait() {
  --parked_waits_;
  --context_.parked_waits;
}

void RunningScript::SetTraceback(std::string traceback) {
  const std::lock_guard lock(mutex_);
  if (outcome_.failure && outcome_.failure->traceback.empty()) {
    outcome_.failure->traceback = std::move(traceback);
  }
}

void RunningScript::AddCarrier(const std::shared_ptr<Channel>& channel) {
  const std::lock_guard lock(mutex_);
  if (carriers_.size() == carriers_.capacity()) {
    std::erase_if(carriers_, [](const auto& carrier) { return carrier.expired(); });
    carriers_.reserve(2 * carriers_.size());
  }
  carriers_.push_back(channel);
}

}  // namespace luad
