#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include <functional>
#include <utility>

#include "luad/limits.h"

namespace luad::server {

// What every tag on the completion queue points to.
class Tag {
 public:
  virtual void Complete(bool ok) = 0;

 protected:
  ~Tag() = default;
};

inline gpr_timespec TimeAfter(Duration delay) {
  // A time in the past skips gRPC's timer thread.
  if (delay == Duration::zero()) return gpr_inf_past(GPR_CLOCK_MONOTONIC);
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(delay.count(), GPR_TIMESPAN));
}

// A function that waits on the queue for its time, then runs and deletes itself.
class Timer final : public Tag {
 public:
  // `work` is told false if the timer was cancelled.
  static Timer* Start(grpc::CompletionQueue& queue, Duration delay,
                      std::function<void(bool)> work) {
    auto* timer = new Timer(std::move(work));
    timer->alarm_.Set(&queue, TimeAfter(delay), static_cast<Tag*>(timer));
    return timer;
  }

  void Cancel() { alarm_.Cancel(); }

  void Complete(bool ok) override {
    work_(ok);
    delete this;
  }

 private:
  explicit Timer(std::function<void(bool)> work) : work_(std::move(work)) {}

  grpc::Alarm alarm_;
  std::function<void(bool)> work_;
};

}  // namespace luad::server
