// The objects that scripts hold as handles.

#pragma once

#include <lua.hpp>
#include <new>

#include "runtime/vm/instance.h"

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

// Lets PushResource work. Call it once for a VM.
inline void DefineResources(lua_State* L) {
  lua_createtable(L, 0, 1);
  lua_pushcfunction(L, [](lua_State* state) {
    auto& resource = *static_cast<Resource*>(lua_touserdata(state, 1));
    resource.unlink();
    resource.Release();
    return 0;
  });
  lua_setfield(L, -2, "__gc");
  Vm::Of(L).SetMetatable(L, Kind::kResource);
}

// Pushes a new T, whose first base must be Resource. It is released when it is collected or its
// instance ends, and no destructor runs. Scripts must never see it.
template <typename T>
T& PushResource(lua_State* L) {
  Instance& instance = Instance::Current(L);
  T* resource = new (lua_newuserdatauv(L, sizeof(T), 0)) T();
  instance.vm().SetKind(L, Kind::kResource);
  instance.Hold(*resource);
  if (Host* host = instance.host()) host->OnNewResource(L);
  return *resource;
}

// Pushes a handle to a new resource. The handle has no finalizer of its own, because a script could
// then find it as a weak key after that had run.
template <typename T>
T& PushHandle(lua_State* L, Kind kind) {
  auto* handle = static_cast<T**>(lua_newuserdatauv(L, sizeof(T*), 1));
  *handle = &PushResource<T>(L);
  lua_setiuservalue(L, -2, 1);
  Vm::Of(L).SetKind(L, kind);
  return **handle;
}

// The resource of the handle at `index`, or null if that is not of this kind.
template <typename T>
T* FromHandle(lua_State* L, int index, Kind kind) {
  auto* handle = static_cast<T**>(Vm::Of(L).ToKind(L, index, kind));
  return handle != nullptr ? *handle : nullptr;
}

// `object`, which was looked for in argument `index`. Raises if it is null.
template <typename T>
T& Expect(lua_State* L, int index, T* object, const char* name) {
  if (object == nullptr) luaL_typeerror(L, index, name);
  return *object;
}

}  // namespace luad
