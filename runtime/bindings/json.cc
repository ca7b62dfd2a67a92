#include "runtime/bindings/json.h"

#include <array>

#include "runtime/codec/json.h"
#include "runtime/codec/shape.h"

namespace luad {
namespace {

const ValueLimits& LimitsOf(lua_State* L) {
  return *static_cast<const ValueLimits*>(lua_touserdata(L, lua_upvalueindex(1)));
}

int Encode(lua_State* L) {
  luaL_checkany(L, 1);
  if (EncodeJson(L, 1, "value", LimitsOf(L))) return 1;
  return luaL_error(L, "json.encode: %s", lua_tostring(L, -1));
}

int Decode(lua_State* L) {
  luaL_checktype(L, 1, LUA_TSTRING);
  if (DecodeJson(L, 1, LimitsOf(L))) return 1;
  return luaL_error(L, "json.decode: %s", lua_tostring(L, -1));
}

template <Shape kShape>
int FixShape(lua_State* L) {
  // Not for nil, which is more likely a missing field than a wish for a new table.
  if (lua_isnone(L, 1)) lua_newtable(L);
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 1);
  SetShape(L, 1, kShape);
  return 1;
}

constexpr auto kFunctions = std::to_array<luaL_Reg>({
    {"encode", Encode},
    {"decode", Decode},
    {"array", FixShape<Shape::kArray>},
    {"object", FixShape<Shape::kObject>},
    {nullptr, nullptr},
});

}  // namespace

void PushJsonModule(lua_State* L, const ValueLimits& limits) {
  lua_createtable(L, 0, kFunctions.size());
  lua_pushlightuserdata(L, const_cast<ValueLimits*>(&limits));
  luaL_setfuncs(L, kFunctions.data(), 1);
  lua_pushlightuserdata(L, nullptr);
  lua_setfield(L, -2, "null");
}

}  // namespace luad
