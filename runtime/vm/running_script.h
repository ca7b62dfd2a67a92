// A script from its start to its end: the part that other threads can reach.

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "luad/script.h"
#include "runtime/core/budget.h"
#include "runtime/core/clock.h"

namespace luad {

class Channel;
class Context;
class Instance;

// The size of a script's source with its modules.
size_t SourceBytes(const ScriptSpec& spec);

// Thread-safe. The script's Lua state is its Instance, which only its VM's thread touches.
class RunningScript final : public Script {
 public:
  // `on_end` runs after the observer's OnFinish.
  RunningScript(Context& context, ScriptSpec spec, std::shared_ptr<ScriptObserver> observer,
                std::function<void(RunningScript&)> on_end);

  [[nodiscard]] const std::string& id() const override { return id_; }
  void Stop(Failure failure) override;
  void ResumeOutput() override;

  // The rest is for the script's instance, and only until it calls Leave.

  [[nodiscard]] const ScriptSpec& spec() const { return spec_; }
  [[nodiscard]] const std::shared_ptr<Budget>& budget() const { return budget_; }
  [[nodiscard]] Instant deadline() const { return After(start_, spec_.limits.timeout); }

  void Join(Instance& instance);
  // Ends the script.
  void Leave(Instance& instance);

  // False once the limit is passed.
  bool ChargeCpu(Duration used);

  // Counts a stack that a waiting task keeps. False, and not counted, if the script or the runtime
  // has all it may; `force` counts it anyway.
  bool AddParkedWait(bool force);
  void RemoveParkedWait();

  // Calls `event` with the observer.
  template <typename Event>
  auto Tell(const Event& event) {
    const std::lock_guard lock(observer_mutex_);
    return event(*observer_);
  }

  void SetResults(std::string packed) { outcome_.packed_results = std::move(packed); }

  // Gives the script's failure a traceback, if it has none.
  void SetTraceback(std::string traceback);

  // The channel has carried channels, and is emptied when the script ends.
  void AddCarrier(const std::shared_ptr<Channel>& channel);

 private:
  void PostToInstances(void (Instance::*method)());

  Context& context_;
  const std::string id_;
  ScriptSpec spec_;
  const Instant start_ = Now();
  std::shared_ptr<Budget> budget_;
  std::function<void(RunningScript&)> on_end_;
  std::atomic<Duration::rep> cpu_ = 0;
  std::atomic<size_t> parked_waits_ = 0;

  std::mutex observer_mutex_;
  std::shared_ptr<ScriptObserver> observer_;

  std::mutex mutex_;
  std::vector<Instance*> instances_;
  std::vector<std::weak_ptr<Channel>> carriers_;
  Outcome outcome_;
  bool ended_ = false;
};

}  // namespace luad
