// Calls from one caller on their way to one desk.

#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "luad/service.h"
#include "runtime/core/list.h"
#include "runtime/core/timer.h"
#include "runtime/service/running_call.h"

namespace luad {

class Desk;
class RoutingCaller;

// A call that has not started.
struct Request {
  CallTag tag;
  std::string function;
  std::string packed_args;
  Duration timeout;
  bool expired = false;  // It has had its answer.
};

// Its caller lists it, to be able to cancel it. Once submitted, only the desk's thread may touch
// what is not const. The calls that have started keep it alive.
struct Batch final : ListItem<>, Timer, std::enable_shared_from_this<Batch> {
  using Queue = std::list<std::shared_ptr<Batch>>;

  Batch(std::shared_ptr<RoutingCaller> from, std::shared_ptr<Desk> to)
      : caller(std::move(from)), desk(std::move(to)) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

  const std::shared_ptr<RoutingCaller> caller;
  const std::shared_ptr<Desk> desk;
  const Instant sent = Now();

  std::vector<Request> requests;         // Freed when the last has started.
  std::optional<Queue::iterator> place;  // While it is queued.
  size_t next = 0;
  size_t bytes = 0;
  List<RunningCall, RunningCall> running;

 private:
  void Fire() override;
};

}  // namespace luad
