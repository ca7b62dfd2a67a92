#include "runtime/bindings/reply.h"

#include "runtime/codec/pack.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/room.h"

namespace luad {
namespace {

Answer TooLarge(size_t room_bytes) {
  const std::string room = FormatBytes(room_bytes);
  return {{}, {}, {}, {{ErrorKind::kMemory, "the answer does not fit in what is left of " + room}}};
}

}  // namespace

void Reply::Put(Answer answer) {
  // The task that waits takes more than this, and the budget's cache line is another core's.
  constexpr size_t kNotWorthCounting = 256;
  const size_t bytes =
      answer.packed_results.size() + (answer.failure ? Footprint(*answer.failure) : 0);
  std::unique_lock lock(mutex_);
  // A script that is set aside looks at no limit, and its answers would pile up meanwhile.
  const bool counts = bytes > kNotWorthCounting;
  if (counts && account_.budget()->Refuses(bytes) != nullptr) {
    answer = TooLarge(account_.budget()->limit());
  } else if (counts) {
    account_.Charge(bytes);
  }
  answer_ = std::move(answer);
  arrived_ = true;
  Wait* wait = std::exchange(wait_, nullptr);
  lock.unlock();
  if (wait != nullptr) wait->Complete();
}

bool Reply::Expect(Wait& wait) {
  const std::lock_guard lock(mutex_);
  if (!arrived_) wait_ = &wait;
  return !arrived_;
}

int ReplyWait::Await(lua_State* L, Reply& reply) {
  reply_ = &reply;
  return reply.Expect(*this) ? Suspend(L, kForever, Source::kOutside) : Return(L);
}

bool ReplyWait::Withdraw(Cause /*cause*/) {
  {
    const std::lock_guard lock(reply_->mutex_);
    if (std::exchange(reply_->wait_, nullptr) == nullptr) return false;
  }
  Abandon();
  return true;
}

void ReplyWait::RefuseIfTooLarge(lua_State* L, size_t most_bytes) {
  const std::optional<Failure>& failure = answer().failure;
  const std::string& packed = failure ? failure->packed_value : answer().packed_results;
  if (HasRoomToUnpack(L, packed, {.most_bytes = most_bytes, .freed_bytes = packed.size()})) return;
  answer() = TooLarge(std::min(most_bytes, task().instance().script().budget()->limit()));
}

int ReplyWait::PushResults(lua_State* L) {
  Value& results = task().instance().scratch();
  results.packed = std::move(answer().packed_results);
  return UnpackList(L, results);
}

}  // namespace luad
