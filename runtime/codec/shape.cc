#include "runtime/codec/shape.h"

#include <array>

namespace luad {
namespace {

// The likeliest first.
constexpr std::array kMarkedShapes = {Shape::kArrayIfEmpty, Shape::kArray, Shape::kObject};

// The addresses of these are keys of the registry.
constexpr std::array<char, kMarkedShapes.size() + 1> kMarkerKeys = {};
constexpr char kPushHomeKey = 0;
constexpr char kWeakMarksKey = 0;

const void* MarkerKey(Shape shape) { return &kMarkerKeys[static_cast<size_t>(shape)]; }

// Pushes the weak table. If there is none and `create` is false, pushes nil and returns false.
bool PushWeakMarks(lua_State* L, bool create) {
  luaL_checkstack(L, 4, nullptr);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &kPushHomeKey);
  const lua_CFunction push_home = lua_tocfunction(L, -1);
  lua_pop(L, 1);
  push_home != nullptr ? (void)push_home(L) : lua_pushvalue(L, LUA_REGISTRYINDEX);
  const bool exists = lua_rawgetp(L, -1, &kWeakMarksKey) == LUA_TTABLE;
  if (!exists && create) {
    lua_pop(L, 1);
    lua_newtable(L);
    lua_createtable(L, 0, 1);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, -3, &kWeakMarksKey);
  }
  lua_remove(L, -2);
  return exists || create;
}

}  // namespace

void OpenShapes(lua_State* L, lua_CFunction push_home) {
  for (const Shape shape : kMarkedShapes) {
    lua_newtable(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, MarkerKey(shape));
  }
  if (push_home == nullptr) return;
  lua_pushcfunction(L, push_home);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &kPushHomeKey);
}

Shape MarkerShape(lua_State* L, int index) {
  const void* metatable = lua_topointer(L, index);
  for (const Shape shape : kMarkedShapes) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, MarkerKey(shape));
    const void* marker = lua_topointer(L, -1);
    lua_pop(L, 1);
    if (marker == metatable) return shape;
  }
  return Shape::kUnmarked;
}

Shape GetShape(lua_State* L, int index) {
  if (lua_getmetatable(L, index) == 0) return Shape::kUnmarked;
  Shape shape = MarkerShape(L, -1);
  lua_pop(L, 1);
  if (shape != Shape::kUnmarked) return shape;

  index = lua_absindex(L, index);
  if (PushWeakMarks(L, /*create=*/false)) {
    lua_pushvalue(L, index);
    if (lua_rawget(L, -2) != LUA_TNIL) shape = static_cast<Shape>(lua_tointeger(L, -1));
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
  return shape;
}

void SetShape(lua_State* L, int index, Shape shape) {
  index = lua_absindex(L, index);
  bool has_own_metatable = false;
  if (lua_getmetatable(L, index) != 0) {
    has_own_metatable = MarkerShape(L, -1) == Shape::kUnmarked;
    lua_pop(L, 1);
  }
  if (has_own_metatable) {
    PushWeakMarks(L, /*create=*/true);
    lua_pushvalue(L, index);
    lua_pushinteger(L, static_cast<lua_Integer>(shape));
    lua_rawset(L, -3);
    lua_pop(L, 1);
  } else {
    // kUnmarked has no marker, and nil removes the metatable.
    lua_rawgetp(L, LUA_REGISTRYINDEX, MarkerKey(shape));
    lua_setmetatable(L, index);
  }
}

}  // namespace luad
