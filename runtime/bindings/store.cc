#include "runtime/bindings/store.h"

#include "runtime/store/scan.h"
#include "runtime/store/store_wait.h"
#include "runtime/store/update.h"
#include "runtime/vm/failure.h"

namespace luad {
namespace {

class GetWait final : public StoreWait {
 public:
  GetWait(Task& task, Store::Access* owned) : StoreWait(task, owned, "to read the store's key") {}

  int Run(lua_State* L) { return Conclude(L, access().Get(*this)); }

 private:
  int PushResults(lua_State* L) override {
    PushRecord(L, access().record());
    return 1;
  }
};

class ValueWait final : public StoreWait {
 public:
  ValueWait(Task& task, Store::Access* owned)
      : StoreWait(task, owned, "for a value under the store's key") {}

  int Run(lua_State* L, Duration timeout) { return Conclude(L, access().Await(*this), timeout); }

 private:
  // However short the timeout, a value that is there already is found.
  bool Withdraw(Cause cause) override {
    return cause == Cause::kTimeout ? access().StopAwaiting() : access().Withdraw();
  }

  int PushResults(lua_State* L) override {
    if (!access().record().packed) return FinishTimedOut(L);
    PushRecord(L, access().record());
    return 1;
  }
};

class WriteWait final : public StoreWait {
 public:
  WriteWait(Task& task, Store::Access* owned)
      : StoreWait(task, owned, "to write the store's key") {}

  int Set(lua_State* L, Duration ttl) {
    const bool ended = Write({TakePacked(task()), ExpiryAfter(ttl)});
    return Conclude(L, ended);
  }

  int Delete(lua_State* L) {
    const bool ended = Write({});
    return Conclude(L, ended);
  }

 private:
  int PushResults(lua_State* L) override {
    lua_pushboolean(L, true);
    return 1;
  }
};

int Get(lua_State* L) { return StoreWait::Begin<GetWait>(L, CheckString(L, 1)).Run(L); }

int Set(lua_State* L) {
  const std::string_view key = CheckString(L, 1);
  luaL_argcheck(L, !lua_isnoneornil(L, 2), 2, "nil cannot be stored; use store.delete");
  const Duration ttl = OptTtl(L, 3).value_or(kForever);
  PackForStore(L, 2);
  return StoreWait::Begin<WriteWait>(L, key).Set(L, ttl);
}

int Delete(lua_State* L) { return StoreWait::Begin<WriteWait>(L, CheckString(L, 1)).Delete(L); }

int AwaitValue(lua_State* L) {
  const std::string_view key = CheckString(L, 1);
  const Duration timeout = OptTimeout(L, 2);
  return StoreWait::Begin<ValueWait>(L, key).Run(L, timeout);
}

constexpr luaL_Reg kFunctions[] = {{"get", Get},
                                   {"set", Set},
                                   {"delete", Delete},
                                   {"scan", StoreScan},
                                   {"update", StoreUpdate},
                                   {"wait", AwaitValue},
                                   {}};

}  // namespace

void PushStoreModule(lua_State* L) { luaL_newlib(L, kFunctions); }

}  // namespace luad
