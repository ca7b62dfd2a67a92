#include "runtime/store/store_wait.h"

#include <fmt/core.h>

#include "runtime/codec/fault.h"
#include "runtime/codec/pack.h"
#include "runtime/codec/polled.h"
#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/room.h"

namespace luad {
namespace {

// About what the store keeps for a caller that waits, or a write, besides the key and the value.
constexpr size_t kBookkeepingBytes = 384;

// Memory that counts against a script, on any thread and also after its end.
class Charge {
 public:
  Charge(std::shared_ptr<Budget> budget, size_t bytes) : budget_(std::move(budget)), bytes_(bytes) {
    budget_->Charge(bytes_);
  }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { budget_->Refund(bytes_); }

 private:
  std::shared_ptr<Budget> budget_;
  size_t bytes_;
};

}  // namespace

std::optional<Duration> OptTtl(lua_State* L, int index) {
  if (lua_isnoneornil(L, index)) return std::nullopt;
  const Duration ttl = CheckSeconds(L, index);
  luaL_argcheck(L, ttl > Duration::zero(), index, "a positive number of seconds expected");
  return ttl;
}

Store::Time ExpiryAfter(Duration ttl) {
  if (ttl == kForever) return Store::kNoExpiry;
  return Store::Now() + std::chrono::ceil<Store::Time::duration>(ttl);
}

void PackForStore(lua_State* L, int index) {
  Instance& instance = Instance::Current(L);
  if (!Pack(L, index, "value", instance.value_limits(), instance.scratch())) RaiseHere(L);
}

std::shared_ptr<const std::string> TakePacked(Task& task) {
  std::string packed = std::move(task.instance().scratch().packed);
  packed.shrink_to_fit();
  return std::make_shared<const std::string>(std::move(packed));
}

void PushStored(lua_State* L, std::string_view packed) {
  if (!HasRoomToUnpack(L, packed, {.freed_bytes = packed.size()})) {
    luaL_error(L, "store: the value does not fit in what is left of the memory limit");
  }
  Value& value = Instance::Current(L).scratch();
  value.packed.clear();
  value.packed.reserve(packed.size());
  codec::ForEachPiece(L, packed, [&value](std::string_view piece) { value.packed += piece; });
  Unpack(L, value);
}

void PushRecord(lua_State* L, const Store::Record& record) {
  record.packed ? PushStored(L, *record.packed) : lua_pushnil(L);
}

StoreWait::~StoreWait() {
  Instance& instance = task().instance();
  if (waiting_bytes_ > 0) instance.Refund(waiting_bytes_);
  if (fetched_bytes_ > 0) instance.script().budget()->Refund(fetched_bytes_);
}

Store::Access* StoreWait::Open(lua_State* L, std::string_view key) {
  Instance& instance = Instance::Current(L);
  Store* store = instance.vm().context().options.store.get();
  if (store == nullptr) luaL_error(L, "this host has no store");
  instance.task().CheckMayWait(L);
  const RunningScript& script = instance.script();
  // A script takes its turns at the disk as it does at the CPU: with its workers.
  return store->Open(script.spec().name_space, script.group().get(), key).release();
}

std::string StoreWait::Describe() const {
  return fmt::format("{} {}", purpose_,
                     codec::DescribeKey(std::string_view(access_->key())).view());
}

size_t StoreWait::work_bytes() const { return fetched_bytes_ > 0 ? 0 : access_->record().size(); }

int StoreWait::Conclude(lua_State* L, bool ended, Duration timeout) {
  if (ended) return Return(L);
  task().instance().Charge(waiting_bytes_ = kBookkeepingBytes + 2 * access_->key().size());
  return Suspend(L, timeout, Source::kOutside);
}

bool StoreWait::Write(Store::Record record) {
  const RunningScript& script = task().instance().script();
  auto charge = std::make_shared<Charge>(script.budget(),
                                         kBookkeepingBytes + access_->key().size() + record.size());
  return access_->Write(std::move(record), std::move(charge), *this);
}

bool StoreWait::Withdraw(Cause /*cause*/) { return access_->Withdraw(); }

int StoreWait::Finish(lua_State* L) {
  if (access_->status().ok()) return PushResults(L);
  const auto message = access_->status().message();
  lua_pushliteral(L, "store: ");
  lua_pushlstring(L, message.data(), message.size());
  lua_concat(L, 2);
  task().DropWait();
  return RaiseHere(L);
}

// The task may not run for a while, and nothing else would stop its script from fetching more.
bool StoreWait::Admit(size_t bytes) {
  Budget& budget = *task().instance().script().budget();
  if (budget.Refuses(bytes) != nullptr) return false;
  budget.Charge(fetched_bytes_ = bytes);
  return true;
}

}  // namespace luad
