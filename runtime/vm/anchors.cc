#include "runtime/vm/anchors.h"

namespace luad {

void Anchors::Open(lua_State* L) {
  lua_createtable(L, kFirstThread, 0);
  // No slot in use is ever nil, so they stay in the array part and setting one needs no memory.
  for (int slot = 1; slot < kFirstThread; ++slot) {
    lua_pushboolean(L, false);
    lua_rawseti(L, -2, slot);
  }
  reference_ = luaL_ref(L, LUA_REGISTRYINDEX);
}

void Anchors::Close(lua_State* L) const { luaL_unref(L, LUA_REGISTRYINDEX, reference_); }

int Anchors::Push(lua_State* L, int slot) const {
  PushTable(L);
  const int type = lua_rawgeti(L, -1, slot);
  lua_replace(L, -2);
  return type;
}

void Anchors::Set(lua_State* L, int slot) const {
  PushTable(L);
  lua_insert(L, -2);
  lua_rawseti(L, -2, slot);
  lua_pop(L, 1);
}

void Anchors::SetFor(lua_State* L, const void* key) const {
  PushTable(L);
  lua_insert(L, -2);
  lua_rawsetp(L, -2, key);
  lua_pop(L, 1);
}

int Anchors::TakeFor(lua_State* L, const void* key) const {
  PushTable(L);
  const int type = lua_rawgetp(L, -1, key);
  lua_pushnil(L);
  lua_rawsetp(L, -3, key);
  lua_replace(L, -2);
  return type;
}

Anchors::Thread Anchors::TakeThread(lua_State* L) {
  if (idle_threads_.empty()) {
    lua_newthread(L);
    const Thread thread = AdoptThread(L, -1);
    lua_pop(L, 1);
    return thread;
  }
  const Thread thread = idle_threads_.back();
  idle_threads_.pop_back();
  return thread;
}

Anchors::Thread Anchors::AdoptThread(lua_State* L, int index) {
  const Thread thread = {lua_tothread(L, index),
                         free_slots_.empty() ? next_slot_ : free_slots_.back()};
  lua_pushvalue(L, index);
  Set(L, thread.slot);
  if (free_slots_.empty()) {
    ++next_slot_;
  } else {
    free_slots_.pop_back();
  }
  return thread;
}

void Anchors::ReleaseThread(Thread thread, bool reuse) {
  if (lua_status(thread.state) != LUA_OK) lua_resetthread(thread.state);
  lua_settop(thread.state, 0);
  if (reuse && idle_threads_.size() < most_idle_) {
    idle_threads_.push_back(thread);
    return;
  }
  lua_pushboolean(thread.state, false);
  Set(thread.state, thread.slot);
  free_slots_.push_back(thread.slot);
}

void Anchors::DropSurplus() {
  for (; has_surplus(); idle_threads_.pop_back()) {
    ReleaseThread(idle_threads_.back(), /*reuse=*/false);
  }
}

}  // namespace luad
