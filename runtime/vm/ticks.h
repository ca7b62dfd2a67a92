// The timer signal that ends time slices.

#pragma once

#include <lua.hpp>

namespace luad {

// While one exists, the VM that this thread runs is interrupted once every kSlice. Nothing is paid
// between ticks, and a thread that runs no VM gets one last tick and then none.
class TickScope {
 public:
  explicit TickScope(luad_Control& control);
  TickScope(const TickScope&) = delete;
  TickScope& operator=(const TickScope&) = delete;
  ~TickScope();  // NOLINT(performance-trivially-destructible): only where there are no ticks.
};

}  // namespace luad
