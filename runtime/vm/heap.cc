#include "runtime/vm/heap.h"

#include <cstdlib>
#include <utility>

#include "luad/limits.h"

namespace luad {
namespace {

constexpr size_t kLeastStep = 2 * kKiB;
constexpr size_t kOrphansStep = 64 * kKiB;

// Lua needs no more alignment than a pointer has.
struct Tag {
  Heap::Owner* owner;
};

}  // namespace

Heap::Owner::Owner(std::shared_ptr<Budget> budget, size_t least_step)
    : Account(std::move(budget), least_step) {}

Heap::Heap(luad_Control& control, std::shared_ptr<Budget> budget, std::shared_ptr<Budget> overhead)
    : control_(control),
      vm_owner_(std::move(budget), kLeastStep),
      orphans_(std::move(overhead), kOrphansStep) {}

Heap::Owner* Heap::NewOwner(std::shared_ptr<Budget> budget, bool brief) {
  // Each step touches the budgets that all cores share, and this one covers a whole environment.
  const size_t step = brief ? std::min(8 * kKiB, budget->limit() / 16) : kLeastStep;
  return new Owner(std::move(budget), step);
}

void Heap::EndOwner(Owner* owner) {
  owner->Detach();
  owner->ended_ = true;
  orphans_.Charge(owner->used());
  ever_orphaned_bytes_ += owner->used();
  if (owner->used() == 0) delete owner;
}

inline void Heap::Refund(Owner& owner, size_t bytes) {
  owner.Refund(bytes);
  if (!owner.ended_) return;
  orphans_.Refund(bytes);
  if (owner.used() == 0) delete &owner;
}

const Heap::Owner* Heap::OwnerOf(const void* block) {
  return (static_cast<const Tag*>(block) - 1)->owner;
}

bool Heap::Move(const void* block, size_t size, const Owner& from, Owner& to) {
  Owner*& owner = (static_cast<Tag*>(const_cast<void*>(block)) - 1)->owner;
  if (owner != &from && !owner->ended_) return false;
  Refund(*std::exchange(owner, &to), size + sizeof(Tag));
  to.Charge(size + sizeof(Tag));
  return true;
}

void Heap::Adopt(const void* block, size_t size) {
  if (enforced_ == nullptr || !OwnerOf(block)->ended_) return;
  Move(block, size, *OwnerOf(block), *enforced_);
  if (enforced_->budget()->WantsCollection()) luad_interrupt(&control_);
}

void* Heap::Allocate(void* heap, void* block, size_t old_size, size_t new_size) {
  Heap& self = *static_cast<Heap*>(heap);
  Tag* tag = block != nullptr ? static_cast<Tag*>(block) - 1 : nullptr;
  if (new_size == 0) {
    if (tag != nullptr) self.Refund(*tag->owner, old_size + sizeof(Tag));
    std::free(tag);
    return nullptr;
  }
  if (tag != nullptr && tag->owner->ended_ && new_size > old_size) self.Adopt(block, old_size);
  // A block keeps its owner when it grows, so no script pays for the VM's string table. For a new
  // block, `old_size` is a type and not a size.
  Owner& owner = tag != nullptr ? *tag->owner : *self.payer_;
  const size_t before = tag != nullptr ? old_size + sizeof(Tag) : 0;
  const size_t after = new_size + sizeof(Tag);
  if (after < sizeof(Tag)) return nullptr;  // It has overflowed.
  if (after > before) {
    const size_t growth = after - before;
    if (owner.Covers(growth) && !owner.ended_ && !self.veto_) [[likely]] {
      owner.Charge(growth);
    } else if (!self.Admit(owner, growth)) {
      return nullptr;
    }
  }
  tag = static_cast<Tag*>(tag != nullptr ? std::realloc(tag, after) : std::malloc(after));
  if (tag == nullptr) [[unlikely]] {
    if (after > before) self.Refund(owner, after - before);
    return nullptr;
  }
  if (after < before) self.Refund(owner, before - after);
  tag->owner = &owner;
  return tag + 1;
}

void Heap::NoteRefusal(const Budget& budget) {
  refused_by_ = &budget;
  luad_interrupt(&control_);
}

[[gnu::noinline]] bool Heap::Admit(Owner& owner, size_t growth) {
  if (&owner != enforced_) {
    owner.Charge(growth);
    if (owner.ended_) orphans_.Charge(growth);
    return true;
  }
  if (const Budget* budget = veto_ && veto_() ? owner.budget() : owner.budget()->Refuses(growth)) {
    NoteRefusal(*budget);
    return false;
  }
  owner.Charge(growth);
  if (owner.budget()->WantsCollection()) luad_interrupt(&control_);
  return true;
}

}  // namespace luad
