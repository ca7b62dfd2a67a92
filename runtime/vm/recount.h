// Finds an instance's live data in a VM that it shares, at a cost that depends on that data alone.
//
// Scripts share nothing that can change, so a walk from an instance's anchors reaches all that it
// holds and no other script's. The walk moves each block to a new owner. What the old one is left
// with is garbage, which the collector frees at its own pace.

#pragma once

#include <lua.hpp>
#include <memory>

#include "runtime/core/clock.h"
#include "runtime/vm/heap.h"

namespace luad {

class Resource;

// No task of the instance may run while it lasts. The collector and other scripts may.
class Recount {
 public:
  // Pops the table to start from. Only for the sandbox, since it needs the private headers of the
  // Lua that is linked.
  static std::unique_ptr<Recount> Start(lua_State* scheduler, Heap& heap, Heap::Owner& from,
                                        Heap::Owner& to);
  virtual ~Recount() = default;

  // Works until about `end`. True when all is found.
  virtual bool Continue(Instant end) = 0;

  [[nodiscard]] virtual bool Reached(const Resource& resource) const = 0;
  // What weak tables hold is counted as live, so a collection may find less.
  [[nodiscard]] virtual bool met_weak_table() const = 0;
};

}  // namespace luad
