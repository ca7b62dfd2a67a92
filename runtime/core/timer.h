// Deadlines in order. Arming and disarming never allocate. Not thread-safe.

#pragma once

#include <boost/intrusive/set.hpp>

#include "runtime/core/clock.h"

namespace luad {

class Timer : public boost::intrusive::set_base_hook<
                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>,
                  boost::intrusive::optimize_size<true>> {
 public:
  [[nodiscard]] bool armed() const { return is_linked(); }
  [[nodiscard]] Instant when() const { return when_; }
  void Disarm() {
    if (armed()) unlink();
  }

  friend bool operator<(const Timer& a, const Timer& b) { return a.when_ < b.when_; }

 protected:
  ~Timer() = default;

 private:
  friend class TimerQueue;
  virtual void Fire() = 0;

  Instant when_;
};

// A timer that calls a method of the object that holds it.
template <typename Owner, void (Owner::*kMethod)()>
class MethodTimer final : public Timer {
 public:
  explicit MethodTimer(Owner& owner) : owner_(owner) {}

 private:
  void Fire() override { (owner_.*kMethod)(); }

  Owner& owner_;
};

class TimerQueue {
 public:
  // Timers with one deadline fire in the order in which they were armed.
  void Arm(Timer& timer, Instant when) {
    timer.Disarm();
    if (when == kNever) return;
    timer.when_ = when;
    // Most timers are armed in order of their deadlines, and then the hint spares the search.
    timers_.insert(timers_.end(), timer);
  }

  [[nodiscard]] Instant next() const { return timers_.empty() ? kNever : timers_.begin()->when_; }

  // Fires the timers that are due, but only a bounded batch, so that a flood cannot stall the
  // caller.
  void FireDue(Instant now) {
    constexpr int kBatch = 2048;
    for (int fired = 0; fired < kBatch && next() <= now; ++fired) {
      Timer& timer = *timers_.begin();
      timer.Disarm();
      timer.Fire();
    }
  }

 private:
  boost::intrusive::multiset<Timer, boost::intrusive::constant_time_size<false>> timers_;
};

}  // namespace luad
