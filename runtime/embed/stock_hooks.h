// The names of runtime/patch/hooks.h for a Lua that is not patched. lua.h includes this as
// LUA_USER_H.
//
// Nothing can interrupt such a Lua, and its extra space is the host's. Only the API of 5.4.4 is
// used.

#pragma once

struct lua_State;

struct luad_Control {
  int pending;
  lua_State* running;
  void (*poll)(lua_State* L);
  void (*holds)(lua_State* L, const void* block, size_t size);
  int trapped;
  unsigned long long cycles;
  int times_steps;
  long long collecting_ns;
  bool closing;  // lua_close is cancelling the tasks, from inside a finalizer.
};

extern "C++" {
namespace luad::stock {

// Raises if the runtime has been closed.
luad_Control* Control(lua_State* L);
void SetControl(lua_State* L, luad_Control* control);
luad_Control* UsableControl(lua_State* L);
void* UserdataWith(lua_State* L, int index, const void* metatable);
[[noreturn]] void Raise(lua_State* L, const char* message);

}  // namespace luad::stock
}

#define luad_control(L) ::luad::stock::Control(L)
#define luad_setcontrol(L, control) ::luad::stock::SetControl(L, control)
#define luad_usablecontrol(L) ::luad::stock::UsableControl(L)
#define luad_userdatawith ::luad::stock::UserdataWith
#define luad_trap(L, instructions) ((void)(instructions))
#define luad_raise(L, message) ::luad::stock::Raise(L, message)
#define luad_yield(L, continuation) lua_yieldk(L, 0, 0, continuation)
#define luad_collect(L, bytes) (luad_control(L)->cycles += lua_gc(L, LUA_GCSTEP, 0), size_t{0})
#define luad_takedebt(L, least) ((void)(L), (void)(least), size_t{0})
#define luad_poll(L) ((void)(L))
#define luad_setrunning(L) ((void)(L))
#define luad_interrupt(control) ((void)(control))
#define lua_closethread(L, from) lua_resetthread(L)
