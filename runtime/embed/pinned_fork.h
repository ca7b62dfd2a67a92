// thread.fork on a host's own stack.

#pragma once

#include <lua.hpp>

#include "absl/functional/function_ref.h"

namespace luad {

// The worker keeps the calling OS thread, so it can own what a platform ties to that thread, such
// as a window. The calling VM goes on on a new thread, and is back on its own when both have ended.
// The stack is as runtime/bindings/thread.h describes. The calling thread calls `on_wake`
// between the worker's turns.
int RunPinnedFork(lua_State* L, absl::FunctionRef<void()> on_wake);

}  // namespace luad
