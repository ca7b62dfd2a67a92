// What the scripts of one namespace hold and use together. Thread-safe.

#pragma once

#include <memory>
#include <string>
#include <utility>

#include "runtime/vm/context.h"

namespace luad {

struct Namespace {
  Namespace(Context& context, std::string given_name)
      : name(std::move(given_name)),
        memory(std::make_shared<Budget>(Budget::kNoLimit, context.memory)),
        parked_waits(context.options.limits.namespace_share, context.parked_waits),
        workers(context.options.limits.namespace_share, context.workers) {}

  const std::string name;
  const std::shared_ptr<Budget> memory;
  const std::shared_ptr<Pool::Share> cpu = std::make_shared<Pool::Share>();
  Quota parked_waits;
  Quota workers;

  // Only for the Reclaimer: the live data of its scripts, and when that was found.
  size_t measured_bytes = 0;
  Instant measured_at = Instant::min();
};

}  // namespace luad
