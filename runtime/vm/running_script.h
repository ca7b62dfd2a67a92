// A script from its start to its end: the part that all of its VMs, and other threads, can reach.

#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "luad/script.h"
#include "runtime/core/allowance.h"
#include "runtime/core/budget.h"
#include "runtime/core/list.h"
#include "runtime/core/pool.h"
#include "runtime/core/quota.h"
#include "runtime/vm/namespace.h"

namespace luad {

class Census;
class Channel;
class Instance;

// The size of a script's source with its modules.
size_t SourceBytes(const ScriptSpec& spec);
// The memory that a spec takes.
size_t Footprint(const ScriptSpec& spec);

std::string NewScriptId(Context& context);

enum class Role : uint8_t {
  kPlain,
  kService,
  kRepl,
  kChild,  // Of script.eval.
};

// Thread-safe. The script's Lua state is in its instances: the root, which runs the main chunk, and
// one for each worker. Only its own VM's thread touches an instance, so this posts to them.
class RunningScript final : public Script {
 public:
  struct MemberTag;
  struct PausedTag;

  // The part of an Instance that belongs to the script, and is used under its lock.
  class Member : public ListItem<MemberTag>, public ListItem<PausedTag> {
    friend class RunningScript;
    bool owes_collection_ = false;
  };

  // `on_end` runs after the observer's OnFinish.
  RunningScript(Context& context, std::shared_ptr<Namespace> space, ScriptSpec spec,
                std::shared_ptr<ScriptObserver> observer,
                std::function<void(RunningScript&)> on_end, Role role = Role::kPlain);

  // A child, whose CPU time counts for `parent` too. Call it from an instance of that.
  RunningScript(std::shared_ptr<RunningScript> parent, ScriptSpec spec,
                std::shared_ptr<ScriptObserver> observer);

  [[nodiscard]] const std::string& id() const override { return id_; }
  void Stop(Failure failure) override;
  void ResumeOutput() override;
  [[nodiscard]] std::optional<ScriptStatus> Status() override;
  void Inspect(std::function<void(Inspection)> done) override;
  void WhenEnded(std::function<void(std::optional<ErrorKind>)> done) override;

  // `visit` runs under the script's lock, and may only post to the instance.
  void ForEachInstance(const std::function<void(Instance&)>& visit);

  [[nodiscard]] const std::string& name_space() const { return space_->name; }
  [[nodiscard]] Namespace& space() const { return *space_; }
  [[nodiscard]] Role role() const { return role_; }
  // Whether it stays to answer calls, so that its limits are for each of those.
  [[nodiscard]] bool lasting() const { return role_ == Role::kService || role_ == Role::kRepl; }

  // The rest is for the script's instances, and for each only until it calls Leave.

  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] const ScriptSpec& spec() const { return spec_; }
  [[nodiscard]] const std::shared_ptr<Budget>& budget() const { return budget_; }
  [[nodiscard]] const std::shared_ptr<Pool::Group>& group() const { return group_; }
  [[nodiscard]] Instant deadline() const;
  // What its children may hold together.
  std::shared_ptr<Budget> children_budget();
  Quota& parked_waits() { return parked_waits_; }
  Quota& workers() { return workers_; }
  uint64_t NextWorkerNumber() { return ++last_worker_number_; }

  // Starts the instances. The first of all is the root.
  void Join(std::span<Instance* const> instances);
  // The script ends with the last.
  void Leave(Instance& instance);

  [[nodiscard]] bool failed() const { return failed_; }
  // Its kind and message.
  [[nodiscard]] std::optional<Failure> failure();
  // When a grace period that starts `now` ends. A script that has failed has one for all instances.
  Instant GraceEnd(Instant now);

  // False once the limit is passed.
  bool ChargeCpu(Duration used);
  [[nodiscard]] Failure CpuFailure() const;
  [[nodiscard]] Failure TimeoutFailure() const;

  // --- Deadlock

  // Counts the instances that can still do something by themselves, and the messages on their way
  // to any. Only something that is counted can add to the count, or a thing from outside that
  // somebody hopes for. So at zero the script is deadlocked, and its root is told.
  void AddActivity() { ++activity_; }
  void RemoveActivity();

  [[nodiscard]] bool deadlocked();
  // Adds lines to the message of a deadlock. They are listed in order of `worker_number`.
  void AddWaits(uint64_t worker_number, std::vector<std::string> lines, size_t count);

  // --- Memory

  // Has every instance stop and collect its VM's garbage. When the last has called CollectionDone,
  // what is left is live data, and the script either fails or goes on.
  void StartCollection();
  void CollectionDone(Instance& instance);
  // Starts a collection, after which live_bytes tells what it and its children were left with.
  // None is needed if nothing has changed since the last.
  void Measure();
  void NoteRunning() {
    if (!has_run_.load(std::memory_order_relaxed)) has_run_ = true;
  }
  // The collection under way is for Measure, which others may have caused. It costs no CPU time.
  [[nodiscard]] bool being_measured() const { return being_measured_; }
  std::optional<size_t> live_bytes();
  [[nodiscard]] Failure MemoryFailure(const Budget& passed) const;

  // The channel has carried channels, and is emptied when the script ends.
  void AddCarrier(const std::shared_ptr<Channel>& channel);

  // --- Output

  // Calls `event` with the observer, and notes the Flow that it returns.
  template <typename Event>
  Flow Tell(const Event& event) {
    const std::lock_guard lock(observer_mutex_);
    const uint64_t resumes = resumes_;
    const Flow flow = event(*observer_);
    if (flow == Flow::kPause) PauseOutput(resumes);
    return flow;
  }

  // For the runtime's own lines, which cannot wait for a client. Past a bound, those that come
  // while output is paused are only counted.
  void LogError(std::string_view text);

  // Whether output is paused. If so, the instance will be told when it no longer is.
  bool MustPause(Instance& instance) { return output_paused_ && AddPaused(instance); }

  // --- Outcome

  void SetResults(std::string packed) { outcome_.packed_results = std::move(packed); }

  // For a failure from outside: where the root was, or the worker that passed a limit.
  void AddTraceback(std::string traceback, bool of_root);

 private:
  [[nodiscard]] Usage UsageSoFar() const;
  [[nodiscard]] size_t HeldBytes() const;
  void StartCollectionLocked();
  void StopLocked(Failure failure);
  void CollectionDoneLocked(Member& member);
  void PostToAll(void (Instance::*method)());
  void PauseOutput(uint64_t resumes_before);
  bool AddPaused(Instance& instance);
  void Finish();
  void CompleteFailure(Failure& failure);

  Context& context_;
  const std::shared_ptr<RunningScript> parent_;
  const Role role_;
  const std::string id_;
  const std::shared_ptr<Namespace> space_;
  ScriptSpec spec_;
  const Instant start_ = Now();
  const std::chrono::system_clock::time_point wall_start_;
  std::shared_ptr<Budget> budget_;
  const std::shared_ptr<Pool::Group> group_;
  const std::function<void(RunningScript&)> on_end_;
  Quota parked_waits_;
  Quota workers_;
  std::atomic<uint64_t> last_worker_number_ = 0;
  Allowance cpu_;
  std::atomic<size_t> activity_ = 0;
  std::atomic<bool> has_run_ = false;  // Since the last collection.

  std::mutex observer_mutex_;
  std::shared_ptr<ScriptObserver> observer_;
  size_t unread_log_bytes_ = 0;
  size_t errors_not_logged_ = 0;

  // Holding this keeps every member's VM from going away. The atomics change only under it.
  std::mutex mutex_;
  List<Member, MemberTag> members_;
  List<Member, PausedTag> paused_;
  Instance* root_ = nullptr;
  size_t worker_count_ = 0;
  std::shared_ptr<Budget> children_budget_;
  std::weak_ptr<Census> census_;
  std::atomic<bool> output_paused_ = false;
  std::atomic<uint64_t> resumes_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> being_measured_ = false;
  Instant grace_end_ = kNever;
  size_t collections_owed_ = 0;
  std::optional<size_t> live_bytes_;
  std::vector<std::weak_ptr<Channel>> carriers_;
  std::map<uint64_t, std::vector<std::string>> waits_;
  size_t wait_count_ = 0;
  std::string worker_traceback_;
  std::string root_traceback_;
  Outcome outcome_;
  std::vector<std::function<void(std::optional<ErrorKind>)>> awaiting_end_;
  std::optional<ErrorKind> failure_kind_;
  bool ended_ = false;
  bool finished_ = false;  // The observer has been told.
};

// The most waits that the message of a deadlock lists.
inline constexpr size_t kMostListedWaits = 20;

}  // namespace luad
