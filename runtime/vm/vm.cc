#include "runtime/vm/vm.h"

#include <fmt/format.h>

#include <cstdlib>

#include "runtime/vm/context.h"
#include "runtime/vm/embedded.h"
#include "runtime/vm/environment.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/ticks.h"

namespace luad {
namespace {

// What a VM is charged until it is made, so that a script cannot queue up more than it can pay for.
constexpr size_t kDepositBytes = 32 * kKiB;

thread_local const Vm* vm_on_this_thread = nullptr;

// Nothing that a script does can bring the runtime here: only our own bug, or a machine with no
// memory left.
int Panic(lua_State* L) {
  const char* message = lua_tostring(L, -1);
  fmt::print(stderr, "luad: internal error: {}\n", message != nullptr ? message : "unknown");
  std::abort();
}

// Lua makes these strings where no error can be caught. Anchored, they need no memory by then.
void AnchorUnprotectedMessages(lua_State* L) {
  for (const char* message :
       {"cannot resume dead coroutine", "cannot resume non-suspended coroutine", "C stack overflow",
        "error in error handling"}) {
    lua_pushstring(L, message);
    luaL_ref(L, LUA_REGISTRYINDEX);
  }
}

}  // namespace

struct Vm::Scheduler {
  static int Dispatch(lua_State* L) {
    Vm& vm = Of(L);
    vm.mailbox_.DeliverAll();
    vm.timers_.FireDue(vm.now_);
    lua_pushinteger(L, vm.now_.time_since_epoch().count());
    const int first = NextWoken(L);
    return 1 + first + NextWoken(L);
  }

  static int NextWoken(lua_State* L) {
    Instance* instance = PopFront(Of(L).announced_);
    if (instance == nullptr) return 0;
    lua_pushlightuserdata(L, instance);
    return 1;
  }

  static int Run(lua_State* L) {
    Vm& vm = Of(L);
    const Instant start = vm.now_;
    vm.instance_ = static_cast<Instance*>(lua_touserdata(L, 1));
    const Instance::After after = vm.instance_->RunSlice(L, vm.now_);
    vm.instance_ = vm.host_instance_;
    if (after == Instance::After::kEnded && vm.exclusive()) vm.vacated_ = true;
    lua_pushboolean(L, after == Instance::After::kRunnable);
    lua_pushboolean(L, after == Instance::After::kEnded);
    lua_pushboolean(L, vm.now_ - vm.turn_start_ >= kSlice / 2);
    lua_pushinteger(L, (vm.now_ - start).count());
    return 4;
  }

  static int EndTurn(lua_State* L) {
    Vm& vm = Of(L);
    const bool idle = lua_toboolean(L, 1);
    lua_pop(L, 1);
    vm.busy_ = vm.CollectOrphans(idle) || !idle;
    return luad_yield(L, nullptr);
  }
};

Vm::Vm(Context& context, Mailbox& mailbox, Use use, std::shared_ptr<Budget> budget)
    : luad_Control(),
      context_(context),
      mailbox_(mailbox),
      use_(use),
      heap_(*this, std::move(budget), context.overhead) {
  poll = Poll;
  holds = [](lua_State* L, const void* block, size_t size) { Of(L).heap_.Adopt(block, size); };
  if (const auto& refuse = context.options.refuse_allocation) {
    heap_.SetVeto([this, &refuse] { return refuse(instance_->script().spec()); });
  }
  heap_.vm_account().Charge(kDepositBytes);
}

Vm::~Vm() {
  mailbox_.DeliverAll();
  if (own_state_ != nullptr) lua_close(own_state_);
}

void Vm::MakeState() {
  heap_.vm_account().Refund(kDepositBytes - sizeof(Vm) - sizeof(Instance));
  lua_State* L = own_state_ = lua_newstate(Heap::Allocate, &heap_);
  if (L == nullptr) throw std::bad_alloc();
  running = L;
  lua_atpanic(L, Panic);
  luad_setcontrol(L, this);
  if (use_ == Use::kShared) {
    // A usual step is a millisecond of work, and falls to any script that allocates.
    constexpr int kLogOfStepBytes = 10;
    lua_gc(L, LUA_GCINC, 0, 0, kLogOfStepBytes);
    times_steps = 1;
  }
  lua_pushcfunction(L, [](lua_State* state) {
    OpenEnvironment(state);
    Of(state).OpenScheduler(state);
    return 0;
  });
  lua_call(L, 0, 0);
}

void Vm::Adopt(lua_State* L) {
  luad_setcontrol(L, this);
  OpenScheduler(L);
  // This takes the scheduler's arguments off its stack, which the host may then use.
  RunTurn();
}

void Vm::OpenScheduler(lua_State* L) {
  AnchorUnprotectedMessages(L);
  lua_State* scheduler = scheduler_ = lua_newthread(L);
  lua_setfield(L, LUA_REGISTRYINDEX, "luad.scheduler");
  PushEmbedded(scheduler, Embedded::kScheduler);
  for (const lua_CFunction function :
       {Scheduler::Dispatch, Scheduler::NextWoken, Scheduler::Run, Scheduler::EndTurn}) {
    lua_pushcfunction(scheduler, function);
  }
  lua_pushinteger(scheduler, kSlice.count());
}

Instant Vm::RunTurn() {
  if (scheduler_ == nullptr) MakeState();
  const TickScope ticks(*this);
  const Vm* const outer = std::exchange(vm_on_this_thread, this);
  turn_start_ = now_ = Now();
  // Only on the first turn is there anything on its stack: the chunk and its arguments.
  const int arguments = lua_status(scheduler_) == LUA_OK ? lua_gettop(scheduler_) - 1 : 0;
  int results = 0;
  if (lua_resume(scheduler_, nullptr, arguments, &results) != LUA_YIELD) Panic(scheduler_);
  vm_on_this_thread = outer;
  if (busy_) return Pool::kAtOnce;
  return vacated_ ? Pool::kRetire : timers_.next();
}

bool Vm::CollectUntil(uint64_t cycle, Instant end) {
  while (cycles < cycle) {
    luad_collect(scheduler_, 0);
    if (Now() >= end) break;
  }
  return cycles >= cycle;
}

// The collector is paced by allocation, so a quiet VM would keep what ended scripts left for ever.
// And closing a VM full of garbage in one step would hold up its thread.
bool Vm::CollectOrphans(bool idle) {
  if (collects_until_cycle_ == 0) {
    orphaned_after_collection_ = std::min(orphaned_after_collection_, heap_.orphaned_bytes());
    const size_t least_bytes = use_ == Use::kChildren ? kChildrenGarbageBytes : 1 * kMiB;
    if (orphaned_bytes() < least_bytes) return false;
    if (idle ? orphaned_bytes() < heap_bytes() / 4 : !IsMostlyGarbage()) return false;
    ever_orphaned_before_ = heap_.ever_orphaned_bytes();
    collects_until_cycle_ = cycles + kCyclesInFullCollection;
  }
  if (!CollectUntil(collects_until_cycle_, Now() + kSlice / 4)) return true;
  collects_until_cycle_ = 0;
  const size_t left = heap_.orphaned_bytes();
  const size_t newer = heap_.ever_orphaned_bytes() - ever_orphaned_before_;
  orphaned_after_collection_ = left - std::min(left, newer);
  if (use_ != Use::kShared || orphaned_after_collection_ < std::max(4 * kMiB, heap_bytes() / 8)) {
    return false;
  }
  for (Instance& instance : residents_) instance.AdoptOrphans();
  return false;
}

// Not inlined, so that no caller holds the thread-local's address across a switch of stacks.
[[gnu::noinline]] bool Vm::IsRunningHere() const { return vm_on_this_thread == this; }

void Vm::AddResident(Instance& instance) { residents_.push_back(instance); }

void Vm::Announce(Instance& instance) { announced_.push_back(instance); }

void Vm::Poll(lua_State* L) {
  Vm& vm = Of(L);
  vm.pending = 0;
  if (vm.instance_ != nullptr && vm.instance_->in_task()) vm.instance_->Checkpoint(L);
}

void Vm::SetMetatable(lua_State* L, Kind kind) {
  Metatable& metatable = metatables_[static_cast<size_t>(kind)];
  metatable.address = lua_topointer(L, -1);
  metatable.reference = luaL_ref(L, LUA_REGISTRYINDEX);
}

void Vm::SetKind(lua_State* L, Kind kind) const {
  lua_rawgeti(L, LUA_REGISTRYINDEX, metatables_[static_cast<size_t>(kind)].reference);
  lua_setmetatable(L, -2);
}

}  // namespace luad
