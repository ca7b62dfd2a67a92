// An update tries to lock its key until it has it, runs the function, and waits for the result to
// be written. The wait owns the lock, so a task that is stopped anywhere lets go of it.

#include "runtime/store/update.h"

#include <string>

#include "runtime/store/store_wait.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/traceback.h"

namespace luad {
namespace {

// The stack of the binding, and of each attempt.
constexpr int kKey = 1;
constexpr int kFunction = 2;
constexpr int kTtl = 3;

class UpdateWait final : public StoreWait {
 public:
  UpdateWait(Task& task, Store::Access* owned)
      : StoreWait(task, owned, "to update the store's key") {}

  ~UpdateWait() override { task().instance().Refund(traceback_.size()); }

  // Gives the result of the update. If it has had to wait for the key instead, it gives nil and the
  // access as a light userdata, for the next attempt.
  static int Attempt(lua_State* L) {
    Task& task = Task::Current(L);
    task.HeedStop(L);
    UpdateWait& self = Of(task);
    const bool ended = self.access().Lock(self);
    return ended && self.access().status().ok() ? RunLocked(L, task) : self.Conclude(L, ended);
  }

 private:
  enum class Step : uint8_t { kLocking, kWriting, kFailing };

  static UpdateWait& Of(Task& task) { return static_cast<UpdateWait&>(*task.wait()); }

  // Leaves the function's result, or its error, at the top of the stack while it waits.
  static int RunLocked(lua_State* L, Task& task) {
    const bool began_unwinding = task.unwinding();
    lua_pushcfunction(L, NoteTraceback);
    lua_pushcfunction(L, Apply);
    lua_pushvalue(L, kFunction);
    task.in_update = true;
    const bool failed = lua_pcall(L, 1, 1, -3) != LUA_OK;
    task.in_update = false;
    task.AfterProtectedCall(L, began_unwinding);
    if (task.must_stop() || task.wait() == nullptr) task.RaiseStop(L);

    UpdateWait& self = Of(task);
    self.step_ = failed ? Step::kFailing : Step::kWriting;
    const bool ended = self.Write(self.NewRecord(L));
    return self.Conclude(L, ended);
  }

  // Calls the function that is its argument, and packs what that returns.
  static int Apply(lua_State* L) {
    PushRecord(L, Of(Task::Current(L)).access().record());
    lua_call(L, 1, 1);
    if (!lua_isnil(L, -1)) PackForStore(L, -1);
    return 1;
  }

  static int NoteTraceback(lua_State* L) {
    Task& task = Task::Current(L);
    // A stop has dropped the wait, and a <close> handler then failed.
    if (task.wait() == nullptr) return 1;
    std::string& traceback = Of(task).traceback_;
    task.instance().Refund(traceback.size());
    traceback.clear();
    AppendTraceback(L, 0, traceback);
    task.instance().Charge(traceback.size());
    return 1;
  }

  Store::Record NewRecord(lua_State* L) {
    const Store::Record& old = access().record();
    // An error may tell of a value that is not committed yet. Writing that back holds the error
    // until it is, and costs nothing if it is already.
    if (step_ == Step::kFailing) return old;
    if (lua_isnil(L, -1)) return {};
    // StoreUpdate has checked it, so this cannot raise.
    const std::optional<Duration> ttl = OptTtl(L, kTtl);
    return {TakePacked(task()), ttl ? ExpiryAfter(*ttl) : old.expires};
  }

  int PushResults(lua_State* L) override {
    if (step_ == Step::kWriting) return 1;
    if (step_ == Step::kLocking) {
      lua_pushnil(L);
      lua_pushlightuserdata(L, ReleaseAccess());
      return 2;
    }
    // The frames from here outwards are added again where the error ends up.
    std::string& outer = task().instance().scratch().packed;
    outer.clear();
    AppendTraceback(L, 0, outer);
    std::string_view inner = traceback_;
    if (inner.ends_with(outer)) inner.remove_suffix(outer.size());
    if (inner.ends_with('\n')) inner.remove_suffix(1);
    return Task::RaiseFrom(L, inner);
  }

  std::string traceback_;
  Step step_ = Step::kLocking;
};

int AfterAttempt(lua_State* L, int status, lua_KContext context);

// A wait ends the C function that it is in, so each attempt is a call.
void CallAttempt(lua_State* L) {
  lua_settop(L, kTtl);
  lua_pushcfunction(L, UpdateWait::Attempt);
  for (const int argument : {kKey, kFunction, kTtl}) lua_pushvalue(L, argument);
  lua_callk(L, kTtl, 2, 0, AfterAttempt);
}

// Nothing owns the access until a wait has it again, and nothing before that can raise.
int AfterAttempt(lua_State* L, int /*status*/, lua_KContext /*context*/) {
  while (auto* access = static_cast<Store::Access*>(lua_touserdata(L, -1))) {
    Task::Current(L).BeginEvenIfStopping<UpdateWait>(access);
    CallAttempt(L);
  }
  lua_pop(L, 1);
  return 1;
}

}  // namespace

int StoreUpdate(lua_State* L) {
  const std::string_view key = CheckString(L, kKey);
  luaL_checktype(L, kFunction, LUA_TFUNCTION);
  OptTtl(L, kTtl);
  Instance::Current(L).HeedPause(L);
  StoreWait::Begin<UpdateWait>(L, key);
  CallAttempt(L);
  return AfterAttempt(L, LUA_OK, 0);
}

}  // namespace luad
