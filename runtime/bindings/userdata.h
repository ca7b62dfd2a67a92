// The objects that scripts hold as handles.

#pragma once

#include <lua.hpp>
#include <new>
#include <utility>

#include "runtime/vm/vm.h"

namespace luad {

// Defines a kind, and leaves its table of methods on the stack. All scripts of the VM share the
// metatable, so it is hidden from them.
inline void DefineKind(lua_State* L, Kind kind, const char* name, const luaL_Reg* methods,
                       const luaL_Reg* metamethods) {
  lua_newtable(L);
  luaL_setfuncs(L, methods, 0);
  lua_newtable(L);
  luaL_setfuncs(L, metamethods, 0);
  lua_pushvalue(L, -2);
  lua_setfield(L, -2, "__index");
  for (const char* field : {"__name", "__metatable"}) {
    lua_pushstring(L, name);
    lua_setfield(L, -2, field);
  }
  Vm::Of(L).SetMetatable(L, kind);
}

// Pushes a new T. If T has a destructor, its kind needs Destroy<T> as __gc.
template <typename T, typename... Arguments>
T& NewUserdata(lua_State* L, Kind kind, Arguments&&... arguments) {
  T* object = new (lua_newuserdatauv(L, sizeof(T), 0)) T(std::forward<Arguments>(arguments)...);
  Vm::Of(L).SetKind(L, kind);
  return *object;
}

template <typename T>
int Destroy(lua_State* L) {
  static_cast<T*>(lua_touserdata(L, 1))->~T();
  return 0;
}

template <typename T>
T& CheckUserdata(lua_State* L, int index, Kind kind, const char* name) {
  void* object = Vm::Of(L).ToKind(L, index, kind);
  if (object == nullptr) luaL_typeerror(L, index, name);
  return *static_cast<T*>(object);
}

}  // namespace luad
