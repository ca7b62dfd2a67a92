// Keeps one instance's Lua objects alive, and recycles the coroutines of its tasks.

#pragma once

#include <algorithm>
#include <cstddef>
#include <lua.hpp>
#include <vector>

namespace luad {

// They are all in one table, so dropping that at the instance's end lets go of everything.
class Anchors {
 public:
  enum Slot : int { kGlobals = 1, kStringMetatable, kJoinedError, kHostTask, kFirstThread };

  struct Thread {
    lua_State* state;
    int slot;
  };

  // Open, SetFor and the two ways to get a thread can raise.
  void Open(lua_State* L);
  void Close(lua_State* L) const;
  [[nodiscard]] bool is_open() const { return reference_ != LUA_NOREF; }

  void PushTable(lua_State* L) const { lua_rawgeti(L, LUA_REGISTRYINDEX, reference_); }

  // Pushes a slot's value and returns its type.
  int Push(lua_State* L, int slot) const;
  // Pops a value into a slot.
  void Set(lua_State* L, int slot) const;

  // The same for a value kept under an address, which TakeFor also lets go of.
  void SetFor(lua_State* L, const void* key) const;
  int TakeFor(lua_State* L, const void* key) const;

  // An empty coroutine.
  Thread TakeThread(lua_State* L);
  // The coroutine at `index`.
  Thread AdoptThread(lua_State* L, int index);
  // Empties the coroutine and lets go of it. With `reuse`, it may serve another task.
  void ReleaseThread(Thread thread, bool reuse);

  // Keeps up to this many coroutines for reuse, where that is more than usual.
  void set_most_idle(size_t count) { most_idle_ = std::max(count, kUsualIdle); }
  [[nodiscard]] bool has_surplus() const { return idle_threads_.size() > kUsualIdle; }
  void DropSurplus();

 private:
  static constexpr size_t kUsualIdle = 64;

  int reference_ = LUA_NOREF;
  int next_slot_ = kFirstThread;
  size_t most_idle_ = kUsualIdle;
  std::vector<int> free_slots_;
  std::vector<Thread> idle_threads_;
};

}  // namespace luad
