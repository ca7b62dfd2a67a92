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
  // The main VM of a namespace, which its scripts share.
  PooledVm(Context& context, const Namespace& space)
      : Actor(context.pool, std::make_shared<Pool::Group>(space.cpu, /*urgent=*/true)),
        vm_(context, mailbox(), Vm::Use::kShared, context.overhead) {}

  // A VM for one instance of `script`, which must be launched in it. It goes away when that ends.
  static Vm& NewFor(RunningScript& script) {
    return (new PooledVm(script, Vm::Use::kExclusive, script.budget()))->vm_;
  }

  // A VM for the children of one instance of `script`. Being small, it is quick to collect, and it
  // takes its turns out of the script's share. Each child holds it, and it goes with the last
  // holder.
  static std::shared_ptr<Vm> NewForChildren(RunningScript& script) {
    return {&(new PooledVm(script, Vm::Use::kChildren, script.children_budget()))->vm_,
            [](Vm* vm) { vm->PostVacate(); }};
  }

  Vm& vm() { return vm_; }

 private:
  PooledVm(RunningScript& script, Vm::Use use, std::shared_ptr<Budget> budget)
      : Actor(script.context().pool, script.group()),
        vm_(script.context(), mailbox(), use, std::move(budget)) {}

  Instant RunTurn() override { return vm_.RunTurn(); }

  Vm vm_;
};

}  // namespace luad
