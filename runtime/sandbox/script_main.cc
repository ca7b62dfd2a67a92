#include "runtime/sandbox/script_main.h"

#include "runtime/codec/pack.h"
#include "runtime/vm/environment.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/source.h"

namespace luad {
namespace {

constexpr int kGlobals = 1;

// Pushes the arguments, and puts them in the global `arg` too.
int PushArguments(lua_State* L, Instance& instance) {
  const ScriptSpec& spec = instance.script().spec();
  instance.scratch().packed = spec.packed_args;
  const int count = spec.packed_args.empty() ? 0 : UnpackList(L, instance.scratch());
  luaL_checkstack(L, 2, "too many arguments");
  lua_createtable(L, count, 1);
  lua_pushstring(L, spec.name.c_str());
  lua_rawseti(L, -2, 0);
  for (int i = 1; i <= count; ++i) {
    lua_pushvalue(L, i - count - 2);
    lua_rawseti(L, -2, i);
  }
  lua_setfield(L, kGlobals, "arg");
  return count;
}

}  // namespace

int FailWith(lua_State* L, ErrorKind kind) {
  Instance::Current(L).Fail({kind, Shortened(ToStringView(L, -1))});
  return 0;
}

int KeepScriptResults(lua_State* L, int /*status*/, lua_KContext /*context*/) {
  Instance& instance = Instance::Current(L);
  Value& results = instance.scratch();
  luaL_checkstack(L, LUA_MINSTACK, "too many results");
  if (!PackList(L, kGlobals + 1, "result", instance.value_limits(), results)) {
    return FailWith(L, ErrorKind::kValue);
  }
  instance.script().SetResults(std::move(results.packed));
  return 0;
}

int ScriptMain(lua_State* L) { return RunMainChunk(L, KeepScriptResults); }

int RunMainChunk(lua_State* L, lua_KFunction then) {
  Instance& instance = Instance::Current(L);
  const ScriptSpec& spec = instance.script().spec();
  instance.Charge(Footprint(spec));
  if (!LoadFile(L, spec.source, spec.name.c_str())) return FailWith(L, ErrorKind::kSyntax);
  InsertEnvironment(L);
  if (spec.compile_only) {
    for (const ModuleSource& module : spec.modules) {
      lua_settop(L, kGlobals);
      if (!LoadFile(L, module.source, module.file.c_str())) return FailWith(L, ErrorKind::kSyntax);
    }
    lua_settop(L, kGlobals);
  } else {
    lua_callk(L, PushArguments(L, instance), LUA_MULTRET, 0, then);
  }
  return then(L, LUA_OK, 0);
}

}  // namespace luad
