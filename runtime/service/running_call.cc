#include "runtime/service/running_call.h"

#include <fmt/format.h>

#include "runtime/codec/pack.h"
#include "runtime/service/desk.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/room.h"

namespace luad {

void RunningCall::Start(Task& task, std::shared_ptr<Batch> batch, Request& request) {
  auto* call = new RunningCall(task, std::move(batch), request);
  call->batch_->running.push_back(*call);
  if (call->timeout_ == kForever) return;
  task.instance().vm().timers().Arm(*call, After(call->batch_->sent, call->timeout_));
}

RunningCall::RunningCall(Task& task, std::shared_ptr<Batch> batch, Request& request)
    : Errand(task, task.instance().script().spec().limits.cpu),
      batch_(std::move(batch)),
      tag_(request.tag),
      function_(std::move(request.function)),
      timeout_(request.timeout),
      value_{std::move(request.packed_args)} {}

RunningCall& RunningCall::Current(lua_State* L) {
  return *static_cast<RunningCall*>(Task::Current(L).errand());
}

int RunningCall::PushArguments(lua_State* L) {
  if (!HasRoomToUnpack(L, value_.packed, {.crowded = batch_->desk->crowded()})) {
    Refuse(absl::ResourceExhaustedError(fmt::format(
        "the call does not fit in what service '{}' has left of its {} of memory",
        batch_->desk->service(), FormatBytes(Instance::Current(L).script().budget()->limit()))));
    return -1;
  }
  begun_ = true;
  batch_->desk->OnCallBegin();
  if (value_.packed.empty()) return 0;
  const int count = UnpackList(L, value_);
  // The call may wait for long, and only what is in Lua counts against the service's memory.
  std::string().swap(value_.packed);
  return count;
}

int RunningCall::KeepResults(lua_State* L, int /*status*/, lua_KContext /*context*/) {
  RunningCall& call = Current(L);
  luaL_checkstack(L, LUA_MINSTACK, "too many results");
  call.has_results_ = PackList(L, 2, "result", Instance::Current(L).value_limits(), call.value_);
  if (!call.has_results_) call.NoteFailure({ErrorKind::kValue, Shortened(ToStringView(L, -1))});
  return 0;
}

std::string RunningCall::Describe() const {
  if (!batch_->desk->is_service()) return "a line";
  return fmt::format("a call of {}", Utf8Prefix(function_, kMaxNameBytes));
}

std::string_view RunningCall::noun() const { return batch_->desk->noun(); }

// The caller hears at once, though other calls may keep this one from unwinding for a while.
void RunningCall::Fire() {
  Stop(TimeoutFailure(noun(), timeout_));
  if (!failure() || !batch_->desk->is_service()) return;
  answered_ = true;
  batch_->desk->AddAnswer(batch_, tag_).failure = failure();
  batch_->desk->Flush();
}

void RunningCall::OnEnd(std::optional<Failure>& failure) {
  if (!answered_) Respond(failure);
  batch_->desk->OnCallEnd(begun_);
  delete this;
}

void RunningCall::Respond(std::optional<Failure>& failure) {
  Desk& desk = *batch_->desk;
  Answer& answer = desk.AddAnswer(batch_, tag_);
  if (!refusal_.ok()) {
    answer.refusal = std::move(refusal_);
  } else if (has_results_) {
    // Whatever tried to stop it came too late, and its effects are all there.
    answer.packed_results = std::move(value_.packed);
  } else {
    answer.failure = failure ? std::move(failure) : desk.Interruption();
  }
}

}  // namespace luad
