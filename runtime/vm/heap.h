// A VM's allocator. Every block is tagged with the script that it counts against.

#pragma once

#include <functional>
#include <lua.hpp>
#include <memory>
#include <utility>

#include "runtime/core/budget.h"

namespace luad {

// Used only by the thread that runs the VM.
class Heap {
 public:
  // One script's blocks in this VM. They can outlive the script, as garbage or as short strings
  // that others use too, so the heap frees an owner itself, with its last block.
  class Owner : public Account {
   private:
    friend class Heap;
    Owner(std::shared_ptr<Budget> budget, size_t least_step);
    bool ended_ = false;
  };

  // The VM's own blocks count against `budget`, if there is one, and orphans against `overhead`.
  Heap(luad_Control& control, std::shared_ptr<Budget> budget, std::shared_ptr<Budget> overhead);

  // See RuntimeOptions::refuse_allocation.
  void SetVeto(std::function<bool()> veto) { veto_ = std::move(veto); }

  Account& vm_account() { return vm_owner_; }
  // Makes the counts of the VM's own blocks and of the orphans exact.
  void Settle() {
    vm_owner_.Settle();
    orphans_.Settle();
  }

  // A lua_Alloc whose user data is the heap.
  static void* Allocate(void* heap, void* block, size_t old_size, size_t new_size);

  // A `brief` one is likely to end within a slice, and is counted more coarsely.
  static Owner* NewOwner(std::shared_ptr<Budget> budget, bool brief);
  // The owner's blocks count against no budget from here on.
  void EndOwner(Owner* owner);

  // For a Recount.
  static const Owner* OwnerOf(const void* block);
  // Moves a block of `size` bytes to `to`, and says so, if it is `from`'s or an orphan.
  bool Move(const void* block, size_t size, const Owner& from, Owner& to);

  // Gives an orphan to the payer whose limit is enforced, if there is one.
  void Adopt(const void* block, size_t size);

  // New blocks go to `owner`, or to the VM itself if that is null. With `enforce`, passing its soft
  // limit interrupts the VM, and passing its hard limit is refused. Without it nothing is refused,
  // so that the runtime's own work never fails for a script.
  void SetPayer(Owner* owner, bool enforce) {
    payer_ = owner != nullptr ? owner : &vm_owner_;
    enforced_ = enforce ? owner : nullptr;
  }

  // A refusal is final: the VM is interrupted, and the script fails.
  void NoteRefusal(const Budget& budget);

  // The budget that refused a block, or null. Clears it.
  const Budget* TakeRefusal() { return std::exchange(refused_by_, nullptr); }

  // What ended scripts and recounts have left behind.
  [[nodiscard]] size_t orphaned_bytes() const { return orphans_.used(); }
  [[nodiscard]] size_t ever_orphaned_bytes() const { return ever_orphaned_bytes_; }

 private:
  bool Admit(Owner& owner, size_t growth);
  void Refund(Owner& owner, size_t bytes);

  luad_Control& control_;
  Owner vm_owner_;
  Owner* payer_ = &vm_owner_;
  Owner* enforced_ = nullptr;
  const Budget* refused_by_ = nullptr;
  Account orphans_;
  size_t ever_orphaned_bytes_ = 0;
  std::function<bool()> veto_;
};

}  // namespace luad
