#include "runtime/codec/shape.h"

#include <array>

namespace luad {
namespace {

// The likeliest first.
constexpr std::array kMarkedShapes = {Shape::kArrayIfEmpty, Shape::kArray, Shape::kObject};

// The addresses of these are keys of the registry.
constexpr std::array<char, kMarkedShapes.size() + 1> kMarkerKeys = {};
constexpr char kWeakMarksKey = 0;

const void* MarkerKey(Shape shape) { return &kMarkerKeys[static_cast<size_t>(shape)]; }

}  // namespace

void OpenShapes(lua_State* L) {
  for (const Shape shape : kMarkedShapes) {
    lua_newtable(L);
    lua_rawsetp(L, LUA_REGISTRYINDEX, MarkerKey(shape));
  }
  lua_newtable(L);
  lua_createtable(L, 0, 1);
  lua_pushliteral(L, "k");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &kWeakMarksKey);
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
  lua_rawgetp(L, LUA_REGISTRYINDEX, &kWeakMarksKey);
  lua_pushvalue(L, index);
  if (lua_rawget(L, -2) != LUA_TNIL) shape = static_cast<Shape>(lua_tointeger(L, -1));
  lua_pop(L, 2);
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
    lua_rawgetp(L, LUA_REGISTRYINDEX, &kWeakMarksKey);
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
