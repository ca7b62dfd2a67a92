// A VM that takes its turns on the runtime's pool.

#pragma once

#include <memory>

#include "runtime/core/pool.h"
#include "runtime/vm/context.h"
#include "runtime/vm/running_script.h"
#include "runtime/vm/vm.h"

namespace luad {

class PooledVm final : public Pool::Actor {
 public:
  // The main VM, which scripts share.
  explicit PooledVm(Context& context)
      : Actor(context.pool, std::make_shared<Pool::Group>(/*urgent=*/true)),
        vm_(context, mailbox(), nullptr) {}

  // A VM for one instance of `script`, which must be launched in it. It goes away when that ends.
  static Vm& NewFor(RunningScript& script) { return (new PooledVm(script))->vm_; }

  Vm& vm() { return vm_; }

 private:
  explicit PooledVm(RunningScript& script)
      : Actor(script.context().pool, script.group()),
        vm_(script.context(), mailbox(), script.budget()) {}

  Instant RunTurn() override { return vm_.RunTurn(); }

  Vm vm_;
};

}  // namespace luad
