// A script whose calls are lines of Lua.

#pragma once

#include <memory>

#include "luad/service.h"

namespace luad {

class RunningScript;
class Vm;

// Starts `script`, which has Role::kRepl, in `vm`.
std::unique_ptr<Repl> NewRepl(std::shared_ptr<RunningScript> script, Vm& vm,
                              std::shared_ptr<CallObserver> lines);

}  // namespace luad
