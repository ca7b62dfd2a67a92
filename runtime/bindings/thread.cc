#include "runtime/bindings/thread.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "runtime/bindings/channel.h"
#include "runtime/bindings/list.h"
#include "runtime/bindings/task_group.h"
#include "runtime/bindings/userdata.h"
#include "runtime/vm/crew.h"
#include "runtime/vm/environment.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/pooled_vm.h"
#include "runtime/vm/source.h"

namespace luad {
namespace {

using Purpose = Crew::Purpose;

// It owns the crew across a raise.
struct CrewHandle final : Resource {
  void Release() override { crew.reset(); }
  std::shared_ptr<Crew> crew;
};

CrewHandle& HandleAt(lua_State* L, int index) {
  return *static_cast<CrewHandle*>(lua_touserdata(L, index));
}

// A stop goes to the workers, and the wait lasts until their <close> handlers have run.
class CrewWait final : public Wait {
 public:
  CrewWait(Task& task, std::shared_ptr<Crew> crew) : Wait(task), crew_(std::move(crew)) {}

  int Run(lua_State* L) { return crew_->Await(*this) ? Suspend(L) : Return(L); }

  [[nodiscard]] std::string Describe() const override {
    if (crew_->purpose() == Purpose::kMap) return "in thread.map";
    return fmt::format("for worker {}", crew_->first_worker_number());
  }

 private:
  bool Withdraw(Cause cause) override {
    crew_->Cancel(task().forced());
    return (cause == Cause::kRefused || task().forced()) && crew_->StopAwaiting();
  }

  int Finish(lua_State* L) override {
    task().instance().HeedSharedCpu(L);
    if (crew_->error()) return RaiseError(L, *crew_->error());
    if (crew_->cut_short()) {
      task().Cancel();
      task().RaiseStop(L);
    }
    Value& output = task().instance().scratch();
    if (crew_->purpose() == Purpose::kFork) return 0;
    if (crew_->purpose() == Purpose::kSpawn) {
      output = crew_->TakeOutput(0);
      return UnpackList(L, output, &kChannelCodec);
    }
    lua_createtable(L, static_cast<int>(crew_->size()), 0);
    for (size_t i = 0; i < crew_->size(); ++i) {
      luad_poll(L);
      output = crew_->TakeOutput(i);
      if (output.packed.empty()) continue;
      Unpack(L, output, &kChannelCodec);
      lua_rawseti(L, -2, static_cast<lua_Integer>(i) + 1);
    }
    output = {};
    return 1;
  }

  int RaiseError(lua_State* L, Crew::Error& error) {
    Failure& failure = error.failure;
    PushError(L, failure);
    if (crew_->purpose() == Purpose::kMap) {
      const auto item = static_cast<lua_Integer>(error.input) + 1;
      AddFrame(failure, fmt::format("thread.map: in item {}", item));
      if (lua_type(L, -1) == LUA_TSTRING) {
        lua_pushfstring(L, "thread.map: item %I: ", item);
        lua_insert(L, -2);
        lua_concat(L, 2);
      }
    }
    return Task::RaiseFrom(L, failure.traceback);
  }

  const std::shared_ptr<Crew> crew_;
};

// Pushes the source at `index` as a function that needs nothing of this VM. Text is compiled here,
// so that a syntax error is raised at the call, and only once for all the workers.
void PushWorkerFunction(lua_State* L, int index) {
  if (lua_type(L, index) == LUA_TSTRING) {
    if (!LoadText(L, ToStringView(L, index), "=worker")) RaiseHere(L);
    return;
  }
  luaL_argexpected(L, lua_isfunction(L, index), index, "string or function");
  luaL_argcheck(L, !lua_iscfunction(L, index), index, "a built-in function cannot be a source");
  for (int i = 1; const char* name = lua_getupvalue(L, index, i); ++i) {
    lua_pop(L, 1);
    if (i == 1 && std::string_view(name) == "_ENV") continue;
    luaL_argerror(L, index,
                  lua_pushfstring(L,
                                  "the function has the upvalue '%s', which a worker cannot share; "
                                  "pass it as an argument",
                                  name));
  }
  lua_pushvalue(L, index);
}

int AppendBytecode(lua_State* L, const void* bytes, size_t size, void* crew) {
  static_cast<Crew*>(crew)->AppendBytecode({static_cast<const char*>(bytes), size});
  // A constant is written again for each function that has it, so this can far outgrow the source.
  Instance::Current(L).CheckBudget();
  luad_poll(L);
  return 0;
}

// Replaces the source at `index` with a new crew for it.
Crew& NewCrew(lua_State* L, int index, Purpose purpose) {
  Instance& instance = Instance::Current(L);
  instance.task().CheckMayWait(L);
  // A worker's error is logged without a wait, so this is where a slow client holds such lines
  // back.
  instance.HeedPause(L);
  PushWorkerFunction(L, index);
  auto& handle = PushResource<CrewHandle>(L);
  handle.crew = std::make_shared<Crew>(purpose, instance.shared_script(), kChannelCodec);
  lua_replace(L, index);
  Crew& crew = *handle.crew;
  crew.lent_cpu = instance.ShareCpu();
  lua_dump(L, AppendBytecode, &crew, /*strip=*/0);
  PushInheritance(L);
  if (!Pack(L, -1, "package", instance.value_limits(), crew.inheritance)) RaiseHere(L);
  lua_pop(L, 2);
  return crew;
}

// The same, and pops the arguments above it as the crew's one input.
void NewCrewWithArguments(lua_State* L, int index, Purpose purpose) {
  Crew& crew = NewCrew(L, index, purpose);
  Instance& instance = Instance::Current(L);
  Value& input = instance.scratch();
  if (!PackList(L, index + 1, "argument", instance.value_limits(), input, &kChannelCodec)) {
    RaiseHere(L);
  }
  crew.AddInput(std::move(input));
  lua_settop(L, index);
}

void StartOnPool(lua_State* L, Crew& crew) {
  Instance& instance = Instance::Current(L);
  crew.StartWorker(PooledVm::NewFor(instance.script()));
  instance.CheckBudget();
}

void StartFirstWorker(lua_State* L, int index) {
  Crew& crew = CrewAt(L, index);
  if (!crew.ReserveWorker()) RaiseTooManyWorkers(L);
  StartOnPool(L, crew);
}

// The handle is an ordinary task that awaits the worker, so it has all that a task has.
int Spawn(lua_State* L) {
  NewCrewWithArguments(L, 1, Purpose::kSpawn);
  lua_pushcfunction(L, AwaitCrew);
  lua_pushvalue(L, 1);
  Task& awaiting = Task::Spawn(L, 1);
  if (Crew& crew = CrewAt(L, 1); crew.ReserveWorker()) {
    StartOnPool(L, crew);
    awaiting.RunEvenIfCancelled();
    return 1;
  }
  awaiting.Cancel();
  return RaiseTooManyWorkers(L);
}

int Fork(lua_State* L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  NewCrewWithArguments(L, 2, Purpose::kFork);
  lua_pushcfunction(L, AwaitCrew);
  lua_insert(L, 2);
  Instance& instance = Instance::Current(L);
  return instance.task().is_host() ? instance.host()->ForkPinned(L) : RunFork(L, StartFirstWorker);
}

int Map(lua_State* L) {
  constexpr int kList = 2;
  luaL_checkany(L, 1);
  const lua_Integer count = CheckList(L, kList, LUA_TNONE);
  lua_settop(L, kList);
  Crew& crew = NewCrew(L, 1, Purpose::kMap);
  Instance& instance = Instance::Current(L);
  for (lua_Integer i = 1; i <= count; ++i, lua_pop(L, 1)) {
    std::array<char, 32> root{};
    const char* root_end = fmt::format_to(root.data(), "item {}", i);
    lua_rawgeti(L, kList, i);
    Value& input = instance.scratch();
    if (!Pack(L, -1, {root.data(), root_end}, instance.value_limits(), input, &kChannelCodec)) {
      return RaiseHere(L);
    }
    crew.AddInput(std::move(input));
    instance.CheckBudget();
    luad_poll(L);
  }

  // Near the limit on workers, it makes do with fewer.
  const lua_Integer wanted = std::min<lua_Integer>(count, Vm::Of(L).context().options.threads);
  if (wanted > 0) StartFirstWorker(L, 1);
  for (int i = 1; i < wanted && crew.ReserveWorker(); ++i) StartOnPool(L, crew);
  return AwaitCrew(L);
}

int Id(lua_State* L) {
  lua_pushinteger(L, gettid());
  return 1;
}

constexpr luaL_Reg kFunctions[] = {{"spawn", Spawn}, {"fork", Fork}, {"map", Map}, {"id", Id}, {}};

}  // namespace

int RaiseTooManyWorkers(lua_State* L) {
  const RuntimeLimits& limits = Vm::Of(L).context().options.limits;
  return luaL_error(L, "too many workers (the limit is %I for a script and %I for all)",
                    static_cast<lua_Integer>(limits.workers_per_script),
                    static_cast<lua_Integer>(limits.workers));
}

Crew& CrewAt(lua_State* L, int index) { return *HandleAt(L, index).crew; }

int AwaitCrew(lua_State* L) {
  // The wait takes the crew over, so that its values are freed with it and not by the collector.
  return Task::Current(L).BeginEvenIfStopping<CrewWait>(std::move(HandleAt(L, 1).crew)).Run(L);
}

void PushThreadModule(lua_State* L) { luaL_newlib(L, kFunctions); }

}  // namespace luad
