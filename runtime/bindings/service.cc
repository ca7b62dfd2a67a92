#include "runtime/bindings/service.h"

#include <fmt/format.h>

#include "runtime/bindings/reply.h"
#include "runtime/codec/pack.h"
#include "runtime/service/directory.h"
#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"

namespace luad {
namespace {

struct CallReply final : Reply, CallObserver {
  using Reply::Reply;
  void OnAnswers(std::span<Answer> answers) override { Put(std::move(answers.front())); }
};

class CallWait final : public ReplyWait {
 public:
  // The views are of strings on the binding's stack.
  CallWait(Task& task, std::string_view service, std::string_view function)
      : ReplyWait(task), service_(service), function_(function) {}

  int Run(lua_State* L) {
    Send();
    return Await(L, *reply_);
  }

  [[nodiscard]] std::string Describe() const override { return "for a call of " + Target(); }

 private:
  void Send() {
    Instance& instance = task().instance();
    const RunningScript& script = instance.script();
    reply_ = std::make_shared<CallReply>(script.budget());
    caller_ = std::make_shared<RoutingCaller>(script.context().services, script.name_space(),
                                              instance.value_limits(), reply_);
    const ServiceCall call = {{}, service_, function_, instance.scratch().packed};
    caller_->SendValid({&call, 1});
  }

  [[nodiscard]] std::string Target() const {
    return fmt::format("{}.{}", Utf8Prefix(service_, kMaxNameBytes),
                       Utf8Prefix(function_, kMaxNameBytes));
  }

  void Abandon() override { caller_->Cancel({ErrorKind::kCancelled, "the caller was cancelled"}); }

  int Finish(lua_State* L) override {
    if (const absl::Status& refusal = answer().refusal; !refusal.ok()) {
      lua_pushlstring(L, refusal.message().data(), refusal.message().size());
      return RaiseHere(L);
    }
    RefuseIfTooLarge(L);
    if (!answer().failure) return PushResults(L);
    Failure& failure = *answer().failure;
    AddFrame(failure, "service.call: in " + Target());
    PushError(L, failure);
    return Task::RaiseFrom(L, failure.traceback);
  }

  const std::string_view service_;
  const std::string_view function_;
  std::shared_ptr<CallReply> reply_;
  std::shared_ptr<RoutingCaller> caller_;
};

int Call(lua_State* L) {
  const std::string_view service = CheckString(L, 1);
  const std::string_view function = CheckString(L, 2);
  Instance& instance = Instance::Current(L);
  if (!PackList(L, 3, "argument", instance.value_limits(), instance.scratch())) return RaiseHere(L);
  lua_settop(L, 2);
  return instance.task().Begin<CallWait>(L, service, function).Run(L);
}

constexpr luaL_Reg kFunctions[] = {{"call", Call}, {}};

}  // namespace

void PushServiceModule(lua_State* L) { luaL_newlib(L, kFunctions); }

}  // namespace luad
