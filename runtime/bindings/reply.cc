#include "runtime/bindings/reply.h"

#include "runtime/codec/pack.h"
#include "runtime/vm/failure.h"

namespace luad {

void Reply::Put(Answer answer) {
  // The task that waits takes more than this, and the budget's cache line is another core's.
  constexpr size_t kNotWorthCounting = 256;
  const size_t bytes =
      answer.packed_results.size() + (answer.failure ? Footprint(*answer.failure) : 0);
  std::unique_lock lock(mutex_);
  // A script that is set aside looks at no limit, and its answers would pile up meanwhile.
  const bool counts = bytes > kNotWorthCounting;
  if (const Budget* budget = counts ? account_.budget()->Refuses(bytes) : nullptr) {
    const std::string limit = FormatBytes(budget->limit());
    answer = {{}, {}, {}, {{ErrorKind::kMemory, "the answer passes the memory limit of " + limit}}};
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

int ReplyWait::PushResults(lua_State* L) {
  Value& results = task().instance().scratch();
  results.packed = std::move(answer().packed_results);
  return UnpackList(L, results);
}

}  // namespace luad
