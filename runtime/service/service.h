// One run of one version of a service.

#pragma once

#include <memory>
#include <string>

#include "luad/service.h"

namespace luad {

class RunningScript;
class Vm;

// `script` has Role::kService and a ServiceObserver, and no instance yet. `main_vm` is its
// namespace's.
std::shared_ptr<Service> NewService(std::shared_ptr<RunningScript> script, std::string name,
                                    Vm& main_vm, int workers);

}  // namespace luad
