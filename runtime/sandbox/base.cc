#include "runtime/sandbox/base.h"

#include <algorithm>
#include <array>
#include <climits>

#include "absl/strings/str_replace.h"
#include "runtime/codec/shape.h"
#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/source.h"
#include "runtime/vm/traceback.h"

namespace luad {
namespace {

// The stack holds the message handler, if kHandler is not 0, then `true`, then the call.
template <int kHandler>
int FinishProtectedCall(lua_State* L, int status, lua_KContext began_unwinding) {
  Task::Current(L).AfterProtectedCall(L, began_unwinding != 0);
  luad_poll(L);  // Each of 200 nested calls may move a million values, with no instruction between.
  if (status != LUA_OK && status != LUA_YIELD) {
    lua_pushboolean(L, false);
    lua_replace(L, kHandler + 1);
  }
  return lua_gettop(L) - kHandler;
}

template <int kHandler>
int StartProtectedCall(lua_State* L) {
  luad_poll(L);
  lua_pushboolean(L, true);
  lua_insert(L, kHandler + 1);
  const lua_KContext unwinding = Task::Current(L).unwinding();
  const int status = lua_pcallk(L, lua_gettop(L) - kHandler - 2, LUA_MULTRET, kHandler, unwinding,
                                FinishProtectedCall<kHandler>);
  return FinishProtectedCall<kHandler>(L, status, unwinding);
}

// Pushes as much of a chunk's name as a message can show. The name is often the whole source, and
// Lua would copy it, and search it for every frame of a traceback.
const char* PushShownName(lua_State* L, std::string_view name) {
  constexpr size_t kShownBytes = 2 * size_t{LUA_IDSIZE};
  if (name.size() <= kShownBytes || !name.starts_with('@')) {
    name = name.substr(0, kShownBytes);
    return lua_pushlstring(L, name.data(), name.size());
  }
  return lua_pushfstring(L, "@%s", &name[name.size() - kShownBytes]);
}

}  // namespace

int ProtectedCall(lua_State* L) {
  luaL_checkany(L, 1);
  return StartProtectedCall<0>(L);
}

int ProtectedCallWithHandler(lua_State* L) {
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_pushvalue(L, 1);
  lua_copy(L, 2, 1);
  lua_replace(L, 2);
  return StartProtectedCall<1>(L);
}

int LoadChunk(lua_State* L) {
  const bool is_text = lua_isstring(L, 1);
  if (!is_text) luaL_checktype(L, 1, LUA_TFUNCTION);
  const bool has_name = luaL_optstring(L, 2, nullptr) != nullptr;
  const std::string_view mode = luaL_optstring(L, 3, "t");
  const bool has_environment = !lua_isnone(L, 4);
  if (mode.find('t') == std::string_view::npos) {
    return PushExpected(L, "only text chunks can be loaded");
  }
  const char* name =
      has_name || is_text ? PushShownName(L, ToStringView(L, has_name ? 2 : 1)) : "=(load)";
  if (!(is_text ? LoadText(L, ToStringView(L, 1), name) : LoadFromReader(L, 1, name))) {
    lua_pushnil(L);
    lua_insert(L, -2);
    return 2;
  }
  if (has_environment) {
    lua_pushvalue(L, 4);
    lua_setupvalue(L, -2, 1);
  }
  return 1;
}

int SetMetatable(lua_State* L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  luaL_argexpected(L, lua_isnil(L, 2) || lua_istable(L, 2), 2, "nil or table");
  if (lua_istable(L, 2)) {
    lua_pushvalue(L, lua_upvalueindex(1));
    luaL_argcheck(L, lua_rawget(L, 2) == LUA_TNIL, 2,
                  "__gc is not allowed; use __close and a <close> variable");
  }
  Shape shape = Shape::kUnmarked;
  if (lua_getmetatable(L, 1)) {
    shape = GetShape(L, 1);
    if (luaL_getmetafield(L, 1, "__metatable") != LUA_TNIL) {
      return luaL_error(L, "cannot change a protected metatable");
    }
  }
  lua_settop(L, 2);
  lua_setmetatable(L, 1);
  if (shape != Shape::kUnmarked) SetShape(L, 1, shape);
  return 1;
}

int GetMetatable(lua_State* L) {
  luaL_checkany(L, 1);
  if (!lua_getmetatable(L, 1) || MarkerShape(L, -1) != Shape::kUnmarked) {
    lua_pushnil(L);
  } else {
    luaL_getmetafield(L, 1, "__metatable");
  }
  return 1;
}

int CollectGarbage(lua_State* L) {
  static constexpr const char* kOptions[] = {"collect",     "count",        "step", "isrunning",
                                             "incremental", "generational", "stop", "restart",
                                             "setpause",    "setstepmul",   nullptr};
  Instance& instance = Instance::Current(L);
  const std::string_view option = kOptions[luaL_checkoption(L, 1, "collect", kOptions)];
  if (option == "count") {
    // A short string that another script holds costs nothing, so a child could test its guesses at
    // what its siblings were given.
    const bool is_child = instance.vm().use() == Vm::Use::kChildren;
    lua_pushnumber(L, is_child ? 0 : static_cast<double>(instance.memory_bytes()) / kKiB);
  } else if (option == "step") {
    // The script has asked for it, so none of its time is put down to others.
    const auto collecting_ns = instance.vm().collecting_ns;
    lua_pushboolean(L, lua_gc(L, LUA_GCSTEP, 0));
    instance.vm().collecting_ns = collecting_ns;
  } else if (option == "isrunning") {
    lua_pushboolean(L, true);
  } else if (option == "incremental" || option == "generational") {
    lua_pushliteral(L, "incremental");
  } else {
    if (option == "collect") instance.Collect(L, Instance::Purpose::kScript);
    lua_pushinteger(L, 0);
  }
  return 1;
}

int SeedRandom(lua_State* L) {
  if (lua_isnone(L, 1)) {
    std::array<uint64_t, 2> seeds{};
    Vm::Of(L).context().FillRandom(seeds);
    for (const uint64_t seed : seeds) lua_pushinteger(L, static_cast<lua_Integer>(seed));
  }
  return lua_tocfunction(L, lua_upvalueindex(2))(L);
}

int CpuClock(lua_State* L) {
  lua_pushnumber(L, Seconds(Instance::Current(L).cpu_time()));
  return 1;
}

int Traceback(lua_State* L) {
  lua_State* thread = lua_isthread(L, 1) ? lua_tothread(L, 1) : L;
  const int message = lua_isthread(L, 1) ? 2 : 1;
  const bool has_message = !lua_isnoneornil(L, message);
  if (has_message && !lua_isstring(L, message)) {
    lua_pushvalue(L, message);
    return 1;
  }
  const lua_Integer level = luaL_optinteger(L, message + 1, thread == L ? 1 : 0);
  std::string& text = Instance::Current(L).scratch().packed;
  text = "stack traceback:";
  AppendTraceback(thread, static_cast<int>(std::clamp<lua_Integer>(level, -1, INT_MAX / 2)), text);
  absl::StrReplaceAll({{"\n", "\n\t"}}, &text);
  if (has_message) {
    lua_pushvalue(L, message);
    lua_pushliteral(L, "\n");
  }
  lua_pushlstring(L, text.data(), text.size());
  lua_concat(L, has_message ? 3 : 1);
  return 1;
}

}  // namespace luad
