// The `json` module.

#pragma once

#include <lua.hpp>

#include "luad/limits.h"

namespace luad {

// Pushes the table {encode, decode, null, array, object}. Its functions keep no state, so scripts
// may share them. `limits` must outlive the VM, on which OpenShapes has been called. Can raise.
void PushJsonModule(lua_State* L, const ValueLimits& limits);

}  // namespace luad
