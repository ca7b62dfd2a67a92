// What the functions of the module `store` have in common.

#pragma once

#include <lua.hpp>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "luad/store.h"
#include "runtime/vm/instance.h"

namespace luad {

// The seconds at `index`, or nothing for nil. Raises unless they are above zero.
std::optional<Duration> OptTtl(lua_State* L, int index);

// When a record that is written now expires.
Store::Time ExpiryAfter(Duration ttl);

// Packs the value at `index` into the instance's scratch, or raises.
void PackForStore(lua_State* L, int index);
// Takes it from there.
std::shared_ptr<const std::string> TakePacked(Task& task);

// Pushes a stored value. Can raise and be set aside.
void PushStored(lua_State* L, std::string_view packed);
// The same, or nil.
void PushRecord(lua_State* L, const Store::Record& record);

// A wait for one operation of the store.
class StoreWait : public Wait, protected Store::Listener {
 public:
  ~StoreWait() override;

  // Starts a wait on `key`. Raises if the task may not wait, or there is no store.
  template <typename Kind>
  static Kind& Begin(lua_State* L, std::string_view key) {
    Store::Access* access = Open(L, key);
    return Task::Current(L).BeginEvenIfStopping<Kind>(access);
  }

  [[nodiscard]] std::string Describe() const final;
  [[nodiscard]] size_t work_bytes() const final;

 protected:
  // `purpose` is followed by the key: "to read the store's key".
  StoreWait(Task& task, Store::Access* owned, const char* purpose)
      : Wait(task), access_(owned), purpose_(purpose) {}

  [[nodiscard]] Store::Access& access() const { return *access_; }
  // For the next wait of the same binding.
  Store::Access* ReleaseAccess() { return access_.release(); }

  // Ends the binding. `ended` is what the operation returned.
  int Conclude(lua_State* L, bool ended, Duration timeout = kForever);
  // Starts a write, which the script pays for even if the task stops waiting for it.
  bool Write(Store::Record record);

  bool Withdraw(Cause cause) override;
  // As Finish, for an operation that has succeeded.
  virtual int PushResults(lua_State* L) = 0;

 private:
  static Store::Access* Open(lua_State* L, std::string_view key);

  int Finish(lua_State* L) final;
  bool Admit(size_t bytes) final;
  void OnDone() final { Complete(); }

  std::unique_ptr<Store::Access> access_;
  const char* purpose_;
  size_t waiting_bytes_ = 0;
  size_t fetched_bytes_ = 0;  // The store's thread sets it, before OnDone.
};

}  // namespace luad
