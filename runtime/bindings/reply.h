// How a task gets the answer of another script: a service's, or its own child's.

#pragma once

#include <memory>
#include <mutex>

#include "luad/service.h"
#include "runtime/vm/instance.h"

namespace luad {

// Thread-safe. The answer counts against the waiting script's memory from when it arrives.
class Reply {
 public:
  explicit Reply(std::shared_ptr<Budget> budget) : account_(std::move(budget), 0) {}

  // Call it once.
  void Put(Answer answer);

 private:
  friend class ReplyWait;

  // False if the answer is here. Otherwise `wait` is completed when it is.
  bool Expect(Wait& wait);

  std::mutex mutex_;
  Account account_;
  Answer answer_;
  Wait* wait_ = nullptr;
  bool arrived_ = false;
};

class ReplyWait : public Wait {
 protected:
  using Wait::Wait;

  // To be used as `return Await(...)`.
  int Await(lua_State* L, Reply& reply);

  // For Finish.
  [[nodiscard]] Answer& answer() const { return reply_->answer_; }
  // Makes the answer a memory failure if the script has no room for its value, or that would take
  // more than `most_bytes`. Can raise.
  void RefuseIfTooLarge(lua_State* L, size_t most_bytes = SIZE_MAX);
  // Returns how many it pushed. Can raise.
  int PushResults(lua_State* L);

  // Nobody wants the answer any more.
  virtual void Abandon() = 0;

 private:
  bool Withdraw(Cause cause) final;

  Reply* reply_ = nullptr;  // The subclass owns it.
};

}  // namespace luad
