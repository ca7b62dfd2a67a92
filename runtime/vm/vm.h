// One Lua state, with its scheduler coroutine, mailbox and timers.

#pragma once

#include <algorithm>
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
enum class Kind : uint8_t { kTask, kChannel, kLock, kResource, kCount };

// A cycle that is under way may already have marked what is garbage by now.
inline constexpr int kCyclesInFullCollection = 2;

// The most that ended children leave behind in an idle VM. Their parent pays for it.
inline constexpr size_t kChildrenGarbageBytes = 128 * kKiB;

// Any thread may post to mailbox(). All else belongs to the thread that is running the VM's turn.
class Vm final : public luad_Control {
 public:
  enum class Use : uint8_t {
    kShared,     // By any number of scripts.
    kExclusive,  // By one instance, with which it ends.
    kChildren,   // By the children of one instance, until PostVacate.
  };

  // What the VM itself holds counts against `budget`, if there is one. Its Lua state is made in its
  // first turn, unless Adopt has given it one.
  Vm(Context& context, Mailbox& mailbox, Use use, std::shared_ptr<Budget> budget = nullptr);
  Vm(const Vm&) = delete;
  Vm& operator=(const Vm&) = delete;
  // Every instance must have ended.
  ~Vm();

  // Opens the scheduler on a host's Lua state, which stays the host's. Can raise.
  void Adopt(lua_State* L);

  // Resumes the scheduler for about a slice at most. The result is as for Pool::Actor::RunTurn.
  Instant RunTurn();
  // Makes the turn end with the slice that is running.
  void EndTurnSoon() { turn_start_ = {}; }

  static Vm& Of(lua_State* L) { return *static_cast<Vm*>(luad_control(L)); }

  // Whether the calling thread is running this VM's turn.
  [[nodiscard]] bool IsRunningHere() const;

  Context& context() { return context_; }
  Mailbox& mailbox() { return mailbox_; }
  [[nodiscard]] lua_State* scheduler() const { return scheduler_; }
  [[nodiscard]] Use use() const { return use_; }
  [[nodiscard]] bool exclusive() const { return use_ == Use::kExclusive; }
  // No instance is left in it, and none will come. Any thread may say so.
  void PostVacate() {
    mailbox_.PostCall([this] { vacated_ = true; });
  }
  Heap& heap() { return heap_; }
  TimerQueue& timers() { return timers_; }

  // All that Lua holds, garbage included.
  [[nodiscard]] size_t heap_bytes() const {
    return static_cast<size_t>(lua_gc(scheduler_, LUA_GCCOUNT) + 1) * kKiB;
  }
  // Lua's own pace keeps orphans to about half of the heap, but only while scripts allocate.
  [[nodiscard]] bool IsMostlyGarbage() const { return orphaned_bytes() > heap_bytes() / 8 * 5; }
  // Runs the collector until `cycles` has reached `cycle`, and says so, or until `end`.
  bool CollectUntil(uint64_t cycle, Instant end);

  // The instance whose slice is running. Between slices it is the host's own, or null.
  Instance* instance() { return instance_; }
  // The instance whose string metatable is in place, if that is known.
  const Instance* last_entered = nullptr;
  void SetHostInstance(Instance* instance) { instance_ = host_instance_ = instance; }

  // From its first slice until it unlinks itself.
  void AddResident(Instance& instance);

  // Tells the scheduler that `instance` has something to run.
  void Announce(Instance& instance);

  // Pops the metatable for a kind of userdata.
  void SetMetatable(lua_State* L, Kind kind);
  // Gives the userdata at the top of the stack its metatable.
  void SetKind(lua_State* L, Kind kind) const;
  // The userdata at `index`, or null if it is not of that kind.
  void* ToKind(lua_State* L, int index, Kind kind) const {
    return luad_userdatawith(L, index, metatables_[static_cast<size_t>(kind)].address);
  }

 private:
  // The functions that lua/scheduler.lua is given.
  struct Scheduler;

  struct Metatable {
    int reference = LUA_NOREF;
    const void* address = nullptr;
  };

  // Those that the last collection left are short strings that somebody still uses.
  [[nodiscard]] size_t orphaned_bytes() const {
    return heap_.orphaned_bytes() - std::min(heap_.orphaned_bytes(), orphaned_after_collection_);
  }
  bool CollectOrphans(bool idle);
  void MakeState();
  void OpenScheduler(lua_State* L);
  static void Poll(lua_State* L);

  Context& context_;
  Mailbox& mailbox_;
  const Use use_;
  bool busy_ = false;  // The turn has ended with work left.
  bool vacated_ = false;
  Heap heap_;
  TimerQueue timers_;
  lua_State* own_state_ = nullptr;
  lua_State* scheduler_ = nullptr;
  Instance* instance_ = nullptr;
  Instance* host_instance_ = nullptr;
  List<Instance> announced_;
  List<Instance, Vm> residents_;
  std::array<Metatable, static_cast<size_t>(Kind::kCount)> metatables_;
  Instant turn_start_;
  Instant now_;  // As of the last time that the scheduler looked.
  size_t orphaned_after_collection_ = 0;
  size_t ever_orphaned_before_ = 0;  // The collection that is under way.
  uint64_t collects_until_cycle_ = 0;
};

}  // namespace luad
