#include "runtime/bindings/script.h"

#include <algorithm>

#include "runtime/bindings/output.h"
#include "runtime/bindings/thread.h"
#include "runtime/codec/pack.h"
#include "runtime/sandbox/child.h"
#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"

namespace luad {
namespace {

// A tenth of a service call's, so that a rule which loops leaves its caller time to say so.
constexpr Duration kDefaultChildCpu = std::chrono::milliseconds(100);
constexpr size_t kDefaultChildMemory = 16 * kMiB;

constexpr int kSource = 1;
constexpr int kOptions = 2;

void SetText(lua_State* L, const char* field, std::string_view text) {
  lua_pushlstring(L, text.data(), text.size());
  lua_setfield(L, -2, field);
}

int ErrorToString(lua_State* L) {
  lua_getfield(L, 1, "message");
  return 1;
}

// So that `"it failed: " .. problem` works as it does after pcall.
int ConcatenateError(lua_State* L) {
  luaL_tolstring(L, 1, nullptr);
  luaL_tolstring(L, 2, nullptr);
  lua_concat(L, 2);
  return 1;
}

// Pushes false and a table that describes the failure.
int PushFailure(lua_State* L, ErrorKind kind, std::string_view message,
                std::string_view traceback = "") {
  lua_pushboolean(L, false);
  lua_createtable(L, 0, 4);
  SetText(L, "kind", ErrorKindName(kind));
  SetText(L, "message", message);
  SetText(L, "traceback", traceback);
  // Each has a metatable of its own, since scripts share nothing.
  static constexpr luaL_Reg kMetamethods[] = {
      {"__tostring", ErrorToString}, {"__concat", ConcatenateError}, {}};
  luaL_newlib(L, kMetamethods);
  lua_setmetatable(L, -2);
  return 2;
}

class EvalWait final : public ReplyWait {
 public:
  explicit EvalWait(Task& task) : ReplyWait(task) {}

  ~EvalWait() override {
    if (!started_.child) return;
    task().instance().Refund(started_.bytes);
    if (!abandoned_) task().instance().script().workers().Remove();
  }

  int Run(lua_State* L, const Child::Spec& spec) {
    Instance& instance = task().instance();
    if (!instance.script().workers().TryAdd()) return RaiseTooManyWorkers(L);
    started_ = Child::Start(instance, spec);
    instance.Charge(started_.bytes);
    memory_bytes_ = spec.limits.memory_bytes;
    return Await(L, *started_.child);
  }

  [[nodiscard]] std::string Describe() const override { return "in script.eval"; }
  [[nodiscard]] RunningScript* child() const override { return started_.script.get(); }

 private:
  void Abandon() override {
    abandoned_ = true;
    started_.child->KeepCharge(task().instance(), started_.bytes);
    started_.script->Stop({ErrorKind::kCancelled, "the parent was cancelled"});
  }

  int Finish(lua_State* L) override {
    task().instance().HeedSharedCpu(L);
    // Twice, since a table that the child had once may arrive as several.
    RefuseIfTooLarge(L, 2 * std::min(memory_bytes_, SIZE_MAX / 2));
    if (!answer().failure) {
      lua_pushboolean(L, true);
      return 1 + PushResults(L);
    }
    Failure& failure = *answer().failure;
    PushFailure(L, failure.kind, failure.message, failure.traceback);
    if (!failure.packed_value.empty()) {
      PushError(L, failure);
      lua_setfield(L, -2, "value");
    }
    return 2;
  }

  Child::Started started_;
  size_t memory_bytes_ = 0;
  bool abandoned_ = false;
};

int RaiseBadOption(lua_State* L, const char* expected) {
  return luaL_argerror(L, kOptions,
                       lua_pushfstring(L, "'%s' must be %s", lua_tostring(L, -2), expected));
}

// These two read the value at the top of the stack, which has its key below it.

Duration ReadTime(lua_State* L) {
  if (lua_type(L, -1) != LUA_TNUMBER || !(lua_tonumber(L, -1) > 0)) {
    RaiseBadOption(L, "a number of seconds above zero");
  }
  return CheckSeconds(L, -1);
}

size_t ReadMemory(lua_State* L) {
  const lua_Number bytes = lua_type(L, -1) == LUA_TNUMBER ? lua_tonumber(L, -1) : 0;
  if (!(bytes >= 1)) RaiseBadOption(L, "a number of bytes above zero");
  const size_t own = Instance::Current(L).script().spec().limits.memory_bytes;
  if (bytes > static_cast<lua_Number>(own)) {
    luaL_argerror(L, kOptions,
                  lua_pushfstring(L, "'memory' is above the script's own limit of %I bytes",
                                  static_cast<lua_Integer>(own)));
  }
  return static_cast<size_t>(bytes);
}

// The name stays alive in the table, since no Lua code runs until the child has its copy.
void ReadOptions(lua_State* L, Child::Spec& spec) {
  luaL_checktype(L, kOptions, LUA_TTABLE);
  for (lua_pushnil(L); lua_next(L, kOptions) != 0; lua_pop(L, 1)) {
    const std::string_view key = lua_type(L, -2) == LUA_TSTRING ? ToStringView(L, -2) : "";
    if (key == "cpu") {
      spec.limits.cpu = ReadTime(L);
    } else if (key == "timeout") {
      spec.limits.timeout = ReadTime(L);
    } else if (key == "memory") {
      spec.limits.memory_bytes = ReadMemory(L);
    } else if (key == "name") {
      spec.name = lua_type(L, -1) == LUA_TSTRING ? ToStringView(L, -1) : "";
      if (spec.name.empty() || spec.name.size() > kMaxNameBytes) {
        RaiseBadOption(L, "a short string");
      }
    } else {
      luaL_argerror(L, kOptions, "the options are cpu, memory, timeout and name");
    }
  }
}

int Eval(lua_State* L) {
  Instance& instance = Instance::Current(L);
  RunningScript& script = instance.script();
  Child::Spec spec = {
      .source = CheckString(L, kSource),
      .limits = {.cpu = kDefaultChildCpu,
                 .memory_bytes = std::min(kDefaultChildMemory, script.spec().limits.memory_bytes)}};
  if (!lua_isnoneornil(L, kOptions)) ReadOptions(L, spec);
  // That is the fault of whoever wrote the source, not of the caller.
  if (const size_t most = script.context().options.limits.source_bytes; spec.source.size() > most) {
    const char* message = lua_pushfstring(L, "the source passes the limit of %I bytes",
                                          static_cast<lua_Integer>(most));
    return PushFailure(L, ErrorKind::kSyntax, message);
  }
  lua_settop(L, std::max(lua_gettop(L), kOptions));
  if (!PackList(L, kOptions + 1, "argument", instance.value_limits(), instance.scratch())) {
    return RaiseHere(L);
  }
  return instance.task().Begin<EvalWait>(L).Run(L, spec);
}

const std::string* FindSecret(const RunningScript& script, std::string_view name) {
  const auto& secrets = script.context().options.secrets;
  const auto found = secrets.find({script.name_space(), std::string(name.substr(0, 4 * kKiB))});
  return found != secrets.end() ? &found->second : nullptr;
}

int Secret(lua_State* L) {
  const std::string* secret = FindSecret(Instance::Current(L).script(), CheckString(L, 1));
  if (secret == nullptr) {
    return luaL_error(L, "there is no secret named '%s'; the daemon takes them with --secret",
                      lua_tostring(L, 1));
  }
  lua_pushlstring(L, secret->data(), secret->size());
  return 1;
}

// A null function leaves a place for the field.
constexpr luaL_Reg kFunctions[] = {{"emit", Emit},     {"progress", Progress}, {"eval", Eval},
                                   {"secret", Secret}, {"id", nullptr},        {}};

}  // namespace

void PushScriptModule(lua_State* L) { luaL_newlib(L, kFunctions); }

}  // namespace luad
