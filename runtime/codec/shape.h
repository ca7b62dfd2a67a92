// Remembers whether a table is an array or an object, which its keys cannot always tell.
//
// A table with no metatable of its own is marked by one of the empty metatables that the whole VM
// shares, so the sandbox must never hand those out. Other tables are marked in a weak table.

#pragma once

#include <cstdint>
#include <lua.hpp>

namespace luad {

enum class Shape : uint8_t {
  kUnmarked,
  kArray,
  kObject,
  // It arrived as an array. That only settles what it is when empty: its new owner did not ask for
  // a shape, and may give it any keys.
  kArrayIfEmpty,
};

// Prepares a VM for everything in this folder. Call it once. Can raise. `push_home` pushes the
// table in which the running script keeps its weak table, so that each pays for its own; without
// it, that is the registry.
void OpenShapes(lua_State* L, lua_CFunction push_home = nullptr);

// The mark of the table at `index`.
Shape GetShape(lua_State* L, int index);

// Marks the table at `index`. Can raise.
void SetShape(lua_State* L, int index, Shape shape);

// The shape that the metatable at `index` stands for; kUnmarked if it is an ordinary one.
Shape MarkerShape(lua_State* L, int index);

}  // namespace luad
