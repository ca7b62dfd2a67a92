#include "runtime/bindings/task_lock.h"

#include "runtime/bindings/userdata.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

class Lock;

class LockWait final : public Wait, public ListItem<LockWait> {
 public:
  LockWait(Task& task, Lock& lock) : Wait(task), lock_(lock) {}
  using Wait::task;
  [[nodiscard]] std::string Describe() const override;

 private:
  bool Withdraw(Cause /*cause*/) override {
    const bool waiting = ListItem<LockWait>::is_linked();
    ListItem<LockWait>::unlink();
    return waiting;
  }

  int Finish(lua_State* L) override {
    lua_pushvalue(L, 1);
    return 1;
  }

  Lock& lock_;
};

class Lock final : public Resource, private TaskWatcher {
 public:
  [[nodiscard]] bool held() const { return held_; }
  // Null also if the holder has ended.
  [[nodiscard]] const Task* holder() const { return holder_; }

  void GiveTo(Task& task) {
    held_ = true;
    holder_ = &task;
    task.Watch(*this);
  }

  // Its holder must not keep a link to a lock that is freed.
  void Release() override {
    TaskWatcher::unlink();
    holder_ = nullptr;
  }

  void Enqueue(LockWait& wait) { waiters_.push_back(wait); }

  void Unlock() {
    Release();
    held_ = false;
    if (LockWait* next = PopFront(waiters_)) {
      GiveTo(next->task());
      next->Complete();
    }
  }

 private:
  // A task can be stopped between `acquire` and the <close> that would release the lock.
  void OnTaskEnd(Task& task) override {
    holder_ = nullptr;
    if (task.status() != Task::Status::kDone) Unlock();
  }

  [[nodiscard]] bool TakesError() const override { return false; }

  List<LockWait, LockWait> waiters_;
  Task* holder_ = nullptr;
  bool held_ = false;
};

std::string LockWait::Describe() const {
  const Task* holder = lock_.holder();
  return "for a lock held by " + (holder != nullptr ? TaskName(*holder) : "a task that has ended");
}

Lock& CheckLock(lua_State* L) { return Expect(L, 1, FromHandle<Lock>(L, 1, Kind::kLock), "lock"); }

int Acquire(lua_State* L) {
  Lock& lock = CheckLock(L);
  const Duration timeout = OptTimeout(L, 2);
  Task& task = Task::Current(L);
  if (lock.holder() == &task) return luaL_error(L, "this task already holds the lock");
  auto& wait = task.Begin<LockWait>(L, lock);
  if (lock.held()) {
    lock.Enqueue(wait);
    return wait.Suspend(L, timeout);
  }
  lock.GiveTo(task);
  return wait.Return(L);
}

bool MayRelease(lua_State* L, const Lock& lock) {
  return lock.held() && (lock.holder() == nullptr || lock.holder() == &Task::Current(L));
}

int Release(lua_State* L) {
  Lock& lock = CheckLock(L);
  if (!MayRelease(L, lock)) return luaL_error(L, "this task does not hold the lock");
  lock.Unlock();
  return 0;
}

int Close(lua_State* L) {
  if (Lock& lock = CheckLock(L); MayRelease(L, lock)) lock.Unlock();
  return 0;
}

constexpr luaL_Reg kMethods[] = {{"acquire", Acquire}, {"release", Release}, {}};
constexpr luaL_Reg kMetamethods[] = {{"__close", Close}, {}};

}  // namespace

void DefineLock(lua_State* L) { DefineKind(L, Kind::kLock, "lock", kMethods, kMetamethods); }

int NewLock(lua_State* L) {
  PushHandle<Lock>(L, Kind::kLock);
  return 1;
}

int HoldsLock(lua_State* L) {
  lua_pushboolean(L, CheckLock(L).holder() == &Task::Current(L));
  return 1;
}

}  // namespace luad
