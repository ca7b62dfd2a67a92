// For a host that has many things to hand to the runtime at once.

#pragma once

namespace luad {

class Pool;

// While one lives, the scripts, calls and values that its thread hands over wake none of the
// runtime's threads, and its end does. A thread that is woken at the first often takes the sender's
// core, does that one, and sleeps again. The sender must not wait for the runtime meanwhile.
class WakeBatch {
 public:
  WakeBatch();
  ~WakeBatch();
  WakeBatch(const WakeBatch&) = delete;
  WakeBatch& operator=(const WakeBatch&) = delete;

 private:
  friend class Pool;

  WakeBatch* const outer_;
  Pool* owed_ = nullptr;
};

}  // namespace luad
