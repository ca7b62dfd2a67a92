// A call from the start of its task to its answer.

#pragma once

#include <lua.hpp>
#include <memory>
#include <string>

#include "luad/service.h"
#include "runtime/core/value.h"
#include "runtime/vm/errand.h"

namespace luad {

struct Batch;
struct Request;

// It owns itself, and goes with its task.
class RunningCall final : public Errand, public ListItem<RunningCall>, private Timer {
 public:
  static void Start(Task& task, std::shared_ptr<Batch> batch, Request& request);

  // The call that the running task was started for.
  static RunningCall& Current(lua_State* L);

  [[nodiscard]] const std::string& function() const { return function_; }

  // Returns how many it pushed, or refuses the call and returns -1. Can raise.
  int PushArguments(lua_State* L);

  // Makes the values above the first slot of the stack the call's results. It is a continuation.
  static int KeepResults(lua_State* L, int status, lua_KContext context);

  // The answer will be that the call did not start.
  void Refuse(absl::Status why) { refusal_ = std::move(why); }

 private:
  RunningCall(Task& task, std::shared_ptr<Batch> batch, Request& request);
  ~RunningCall() = default;

  [[nodiscard]] std::string Describe() const override;
  [[nodiscard]] std::string_view noun() const override;
  void OnEnd(std::optional<Failure>& failure) override;
  void Respond(std::optional<Failure>& failure);
  void Fire() override;

  const std::shared_ptr<Batch> batch_;
  const CallTag tag_;
  const std::string function_;
  const Duration timeout_;
  Value value_;  // The arguments, and later the results.
  absl::Status refusal_;
  bool begun_ = false;
  bool has_results_ = false;
  bool answered_ = false;
};

}  // namespace luad
