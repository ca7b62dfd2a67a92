#include "runtime/bindings/task_group.h"

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/bindings/list.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

// A stop is passed down to the children by recursion.
constexpr int kMaxDepth = 200;

enum class Mode : uint8_t { kAll, kRace, kTimeout, kFork };

// The children's handles are in a list at this index of the binding's stack.
constexpr int kHandles = 1;

// It is never withdrawn. A timeout or a stop goes to the children instead, so their <close>
// handlers have run by the time the parent goes on, and a child that has finished keeps its
// results.
class GroupWait final : public Wait {
 public:
  GroupWait(Task& parent, Mode mode, size_t size) : Wait(parent), mode_(mode) {
    children_.reserve(size);
  }

  // Children are left only if the binding raised before it could wait.
  ~GroupWait() override { StopChildren(&Task::Cancel); }

  // Replaces a function and its arguments with nothing, and starts them as a child.
  Task& Add(lua_State* L, int arguments) {
    Task& child = Task::Spawn(L, arguments);
    child.depth = task().depth + 1;
    child.Watch(children_.emplace_back(*this, child));
    ++running_;
    lua_rawseti(L, kHandles, static_cast<lua_Integer>(children_.size()));
    return child;
  }

  [[nodiscard]] std::string Describe() const override {
    static constexpr std::array kNames = {"task.all", "task.race", "task.timeout", "thread.fork"};
    return std::string("in ") + kNames[static_cast<size_t>(mode_)];
  }

 private:
  struct Child final : TaskWatcher {
    Child(GroupWait& owner, Task& started) : group(owner), task(started) {}
    void OnTaskEnd(Task& /*task*/) override { group.OnChildEnd(*this); }

    GroupWait& group;
    Task& task;
  };

  void OnChildEnd(Child& child) {
    task().ShareGrace(child.task);
    const Task::Status status = child.task.status();
    if (mode_ == Mode::kFork) {
      // An error of the caller's side comes first, then a cancellation of either, then its results.
      const bool failed = children_.front().task.status() == Task::Status::kFailed;
      if (failed || decider_ == nullptr) decider_ = children_.data();
      if (!failed && status == Task::Status::kCancelled) decider_ = &child;
    } else if (decider_ == nullptr && (mode_ != Mode::kAll || status != Task::Status::kDone)) {
      decider_ = &child;
      StopChildren(&Task::Cancel);
    }
    if (--running_ == 0) Complete();
  }

  void StopChildren(void (Task::*stop)()) {
    if (running_ == 0) return;
    for (Child& child : children_) {
      if (child.is_linked()) (child.task.*stop)();
    }
  }

  bool Withdraw(Cause cause) override {
    if (cause == Cause::kRefused) return true;
    if (cause == Cause::kTimeout) {
      expired_ = true;
      // However late its turn comes, the function gets to run up to its first wait.
      children_.front().task.RunEvenIfCancelled();
    }
    StopChildren(task().forced() ? &Task::Force : &Task::Cancel);
    return false;
  }

  int Finish(lua_State* L) override {
    if (decider_ == nullptr) return PushFirstResults(L);
    if (decider_->task.status() == Task::Status::kCancelled) {
      task().HeedStop(L);
      if (expired_) {
        lua_pushboolean(L, false);
        lua_pushliteral(L, "timeout");
        return 2;
      }
    }
    const int count = PushResults(L, *decider_);
    if (mode_ != Mode::kTimeout) return count;
    luaL_checkstack(L, 1, "too many results");
    lua_pushboolean(L, true);
    lua_insert(L, -count - 1);
    return count + 1;
  }

  int PushResults(lua_State* L, const Child& child) {
    lua_rawgeti(L, kHandles, &child - children_.data() + 1);
    return child.task.PushResults(L, lua_gettop(L));
  }

  int PushFirstResults(lua_State* L) {
    lua_createtable(L, static_cast<int>(children_.size()), 0);
    const int list = lua_gettop(L);
    lua_Integer position = 0;
    for (const Child& child : children_) {
      luad_poll(L);
      ++position;
      if (const int count = PushResults(L, child); count > 0) {
        lua_pop(L, count - 1);
        lua_rawseti(L, list, position);
      }
      lua_settop(L, list);
    }
    return 1;
  }

  std::vector<Child> children_;
  size_t running_ = 0;
  Child* decider_ = nullptr;  // The child whose end is the group's.
  const Mode mode_;
  bool expired_ = false;
};

// Replaces the first argument with the list for the handles.
GroupWait& BeginGroup(lua_State* L, Mode mode, size_t size) {
  Task& parent = Task::Current(L);
  if (parent.depth >= kMaxDepth) {
    luaL_error(L, "task.all, race, timeout and thread.fork are nested more than %d deep",
               kMaxDepth);
  }
  lua_createtable(L, static_cast<int>(size), 0);
  lua_replace(L, kHandles);
  return parent.Begin<GroupWait>(L, mode, size);
}

int RunList(lua_State* L, Mode mode) {
  constexpr int kFunctions = 2;
  const lua_Integer size = CheckList(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  lua_pushvalue(L, 1);
  luaL_argcheck(L, size > 0 || mode == Mode::kAll, 1, "the list is empty");

  GroupWait& group = BeginGroup(L, mode, static_cast<size_t>(size));
  for (lua_Integer i = 1; i <= size; ++i) {
    luad_poll(L);
    lua_rawgeti(L, kFunctions, i);
    group.Add(L, 0);
  }
  return size > 0 ? group.Suspend(L) : group.Return(L);
}

}  // namespace

int TaskAll(lua_State* L) { return RunList(L, Mode::kAll); }

int TaskRace(lua_State* L) { return RunList(L, Mode::kRace); }

int RunFork(lua_State* L, void (*start_worker)(lua_State* L, int argument)) {
  constexpr int kAwait = 2;
  constexpr int kArgument = 3;
  lua_pushvalue(L, 1);
  GroupWait& group = BeginGroup(L, Mode::kFork, 2);
  group.Add(L, 0);
  lua_pushvalue(L, kAwait);
  lua_pushvalue(L, kArgument);
  Task& awaiting = group.Add(L, 1);
  start_worker(L, kArgument);
  awaiting.RunEvenIfCancelled();
  return group.Suspend(L);
}

int TaskTimeout(lua_State* L) {
  // Not zero, which would cancel the function before its first wait could succeed at once.
  const Duration timeout = std::max(CheckSeconds(L, 1), Duration(1));
  luaL_checktype(L, 2, LUA_TFUNCTION);
  GroupWait& group = BeginGroup(L, Mode::kTimeout, 1);
  group.Add(L, lua_gettop(L) - 2);
  return group.Suspend(L, timeout);
}

}  // namespace luad
