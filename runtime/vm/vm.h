// One Lua state, with its scheduler coroutine, mailbox and timers.

#pragma once

#include <array>
#include <cstdint>
#include <lua.hpp>

#include "runtime/core/list.h"
#include "runtime/core/pool.h"
#include "runtime/core/timer.h"
#include "runtime/vm/heap.h"

namespace luad {

class Context;
class Instance;

// The kinds of userdata that scripts can hold.
enum class Kind : uint8_t { kTask, kChannel, kLock, kCount };

// Any thread may post to mailbox(). All else belongs to the thread that is running the VM's turn.
class Vm final : public luad_Control, public Pool::Actor {
 public:
  explicit Vm(Context& context);
  // Every instance must have ended.
  ~Vm() override;

  static Vm& Of(lua_State* L) { return *static_cast<Vm*>(luad_control(L)); }

  // Whether the calling thread is running this VM's turn.
  [[nodiscard]] bool IsRunningHere() const;

  Context& context() { return context_; }
  Heap& heap() { return heap_; }
  TimerQueue& timers() { return timers_; }

  // The instance whose slice is running, or null.
  Instance* instance() { return instance_; }

  // Tells the scheduler that `instance` has something to run.
  void Announce(Instance& instance);

  // Pops the metatable for a kind of userdata.
  void SetMetatable(lua_State* L, Kind kind);
  // Gives the userdata at the top of the stack its metatable.
  void SetKind(lua_State* L, Kind kind) const;
  // The userdata at `index`, or null if it is not of that kind.
  void* ToKind(lua_State* L, int index, Kind kind) const;

 private:
  // The functions that lua/scheduler.lua is given.
  struct Scheduler;

  struct Metatable {
    int reference = LUA_NOREF;
    const void* address = nullptr;
  };

  static int Open(lua_State* L);
  static void Poll(lua_State* L);
  Instant RunTurn() override;

  Context& context_;
  Heap heap_;
  TimerQueue timers_;
  lua_State* state_ = nullptr;
  lua_State* scheduler_ = nullptr;
  Instance* instance_ = nullptr;
  List<Instance> announced_;
  std::array<Metatable, static_cast<size_t>(Kind::kCount)> metatables_;
  Instant turn_start_;
  Instant now_;  // As of the last time that the scheduler looked.
  size_t orphaned_after_collection_ = 0;
  int idle_cycles_left_ = 0;
};

}  // namespace luad
