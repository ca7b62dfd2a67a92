#include "runtime/service/repl.h"

#include <fmt/format.h>

#include <mutex>

#include "runtime/codec/pack.h"
#include "runtime/service/caller.h"
#include "runtime/service/desk.h"
#include "runtime/service/running_call.h"
#include "runtime/vm/context.h"
#include "runtime/vm/embedded.h"
#include "runtime/vm/environment.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/source.h"

namespace luad {
namespace {

// Pushes lua/lib/repl.lua's function, before any line could change the libraries that it uses.
void PushRewriter(lua_State* L, int globals) {
  PushEmbedded(L, Embedded::kRepl);
  for (const auto& [library, name] :
       {std::pair{"string", "find"}, std::pair{"string", "sub"}, std::pair{"table", "concat"}}) {
    lua_getfield(L, globals, library);
    lua_getfield(L, -1, name);
    lua_remove(L, -2);
  }
  lua_call(L, 3, 1);
}

bool CanCross(lua_State* L, int index) {
  Instance& instance = Instance::Current(L);
  if (Pack(L, index, "", instance.value_limits(), instance.scratch())) return true;
  lua_pop(L, 1);
  return false;
}

// Replaces the value at the top of the stack with what `tostring` makes of it.
void ToText(lua_State* L) {
  luaL_tolstring(L, -1, nullptr);
  lua_replace(L, -2);
}

// Pushes something that can cross in place of a result that cannot: its text, or for a plain table
// a copy with text for the entries at fault.
void PushStandIn(lua_State* L, int index) {
  if (!lua_istable(L, index) || luaL_getmetafield(L, index, "__tostring") != LUA_TNIL) {
    luaL_tolstring(L, index, nullptr);
    return;
  }
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, index) != 0; lua_pop(L, 1)) {
    luad_poll(L);
    lua_pushvalue(L, -2);
    if (!lua_isstring(L, -1)) ToText(L);
    lua_pushvalue(L, -2);
    if (!CanCross(L, -1)) ToText(L);
    lua_rawset(L, -5);
  }
}

// People type `task.spawn(f)` or `math` to see what it is, which must not read as a failure.
int ShowResults(lua_State* L, int status, lua_KContext context) {
  luaL_checkstack(L, LUA_MINSTACK, "too many results");
  for (int i = 2, last = lua_gettop(L); i <= last; ++i) {
    luad_poll(L);
    if (CanCross(L, i)) continue;
    PushStandIn(L, i);
    lua_replace(L, i);
    lua_settop(L, last);
  }
  return RunningCall::KeepResults(L, status, context);
}

int RunLine(lua_State* L) {
  lua_callk(L, 0, LUA_MULTRET, 0, ShowResults);
  return ShowResults(L, LUA_OK, 0);
}

class LineDesk final : public Desk {
 public:
  LineDesk() : Desk("", Answer) {}

  static int Main(lua_State* L) {
    Instance& instance = Instance::Current(L);
    PushNewEnvironment(L);
    instance.Charge(Footprint(instance.script().spec()));
    lua_newtable(L);
    lua_setfield(L, 1, "arg");
    PushRewriter(L, 1);
    lua_replace(L, 1);
    return instance.BeginServing() ? Serve(L) : 0;
  }

 private:
  // Compiles the text at the top of the stack, and leaves the function or the message alone above
  // the first slot.
  static bool Compile(lua_State* L) {
    const bool compiled = LoadText(L, ToStringView(L, -1), "=stdin");
    lua_copy(L, -1, 2);
    lua_settop(L, 2);
    return compiled;
  }

  static bool Compile(lua_State* L, const char* before, std::string_view line) {
    lua_pushstring(L, before);
    lua_pushlstring(L, line.data(), line.size());
    lua_concat(L, 2);
    return Compile(L);
  }

  static int Answer(lua_State* L) {
    RunningCall& call = RunningCall::Current(L);
    const std::string_view line = call.function();
    if (Compile(L, "return ", line)) return RunLine(L);
    const bool may_be_expression = ToStringView(L, 2).ends_with("<eof>");
    if (Compile(L, "", line)) {
      lua_pushvalue(L, 1);
      lua_pushlstring(L, line.data(), line.size());
      lua_call(L, 1, 1);
      if (Compile(L)) return RunLine(L);
    } else if (may_be_expression && !ToStringView(L, 2).ends_with("<eof>")) {
      Compile(L, "return ", line);
    }
    call.NoteFailure({ErrorKind::kSyntax, Shortened(ToStringView(L, 2))});
    return 0;
  }
};

class OneDesk final : public Switchboard {
 public:
  explicit OneDesk(std::shared_ptr<Desk> desk)
      : desks_(std::make_shared<Desks>(Desks{std::move(desk)})) {}

  std::shared_ptr<const Desks> Find(std::string_view /*name_space*/,
                                    std::string_view /*name*/) override {
    return desks_;
  }

 private:
  const std::shared_ptr<const Desks> desks_;
};

class LineRunner final : public Repl {
 public:
  LineRunner(std::shared_ptr<RunningScript> script, Vm& vm, std::shared_ptr<CallObserver> lines)
      : script_(std::move(script)),
        timeout_(script_->spec().limits.timeout),
        lines_(std::move(lines)) {
    desk_->Open(vm, script_, LineDesk::Main, Place::kRoot).Launch();
  }

  ~LineRunner() override { desk_->Retire(); }

  [[nodiscard]] std::shared_ptr<Script> script() const override { return script_; }

  void Run(std::string_view line) override {
    const RuntimeLimits& limits = script_->context().options.limits;
    if (line.size() > limits.source_bytes) {
      Answer refused = {.tag = {},
                        .refusal = absl::ResourceExhaustedError(fmt::format(
                            "the line has {} bytes, past the limit of {} (--max-source)",
                            line.size(), FormatBytes(limits.source_bytes)))};
      return lines_->OnAnswers({&refused, 1});
    }
    // A caller that was cancelled stays so, and therefore each line has its own.
    const auto caller =
        std::make_shared<RoutingCaller>(std::make_shared<OneDesk>(desk_), "", limits.value, lines_);
    {
      const std::lock_guard lock(mutex_);
      caller_ = caller;
    }
    const ServiceCall call = {{}, "", line, "", timeout_};
    caller->Send({&call, 1});
  }

  void Interrupt() override {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Caller> caller = caller_.lock();
    lock.unlock();
    if (caller) caller->Cancel({ErrorKind::kCancelled, "the line was interrupted"});
  }

 private:
  const std::shared_ptr<RunningScript> script_;
  const Duration timeout_;
  const std::shared_ptr<CallObserver> lines_;
  const std::shared_ptr<Desk> desk_ = std::make_shared<LineDesk>();
  std::mutex mutex_;
  std::weak_ptr<Caller> caller_;
};

}  // namespace

std::unique_ptr<Repl> NewRepl(std::shared_ptr<RunningScript> script, Vm& vm,
                              std::shared_ptr<CallObserver> lines) {
  return std::make_unique<LineRunner>(std::move(script), vm, std::move(lines));
}

}  // namespace luad
