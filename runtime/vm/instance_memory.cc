// An instance's memory: what it is charged, how its live data is told from its garbage, and its
// part of the collector's work. All of that work is done in its own slices.

#include <algorithm>

#include "runtime/vm/instance.h"

namespace luad {
namespace {

// A VM of this size is collected in about a slice, so nothing is gained by dividing the work.
constexpr size_t kSmallVmBytes = 4 * kMiB;

}  // namespace

void Instance::Charge(size_t bytes) {
  outside_bytes_ += bytes;
  memory_->Charge(bytes);
  CheckBudget();
}

void Instance::Refund(size_t bytes) {
  outside_bytes_ -= bytes;
  memory_->Refund(bytes);
}

void Instance::CheckBudget() {
  const Budget& budget = *script_->budget();
  if (!budget.WantsCollection()) return;
  // A script that has failed takes part in no collection, so only this holds it back.
  if (const Budget* passed = budget.Refuses(0); passed != nullptr && script_->failed()) {
    vm_.heap().NoteRefusal(*passed);
  }
  luad_interrupt(&vm_);
}

bool Instance::FailIfRefused() {
  const Budget* budget = vm_.heap().TakeRefusal();
  if (budget == nullptr) return false;
  // A <close> handler that is refused too would only go on asking.
  if (aborting_) ForceTasks();
  FailScript(script_->MemoryFailure(*budget));
  return true;
}

// Or else a neighbour with a large heap would make a script that only churns pass its CPU limit.
void Instance::SetCollectorShare() {
  if (vm_.times_steps == 0) return;
  vm_.collecting_ns = 0;
  const bool asked = collection_ && collection_->purpose == Purpose::kScript;
  collector_share_ = asked ? 1
                           : static_cast<double>(memory_->used() + kSmallVmBytes) /
                                 static_cast<double>(vm_.heap_bytes());
}

// The collector's work for a large block would otherwise fall to the next script that allocates.
void Instance::TakeDebt(lua_State* scheduler) {
  constexpr size_t kLeastBytes = 4 * kKiB;
  const size_t bytes = luad_takedebt(scheduler, kLeastBytes);
  if (bytes == 0) return;
  if (std::exchange(debt_cycle_, vm_.cycles) != vm_.cycles) debt_bytes_ = 0;
  debt_bytes_ += bytes;
}

// The end of a cycle settles every debt.
void Instance::PayDebt(lua_State* scheduler) {
  while (debt_bytes_ > 0 && debt_cycle_ == vm_.cycles) {
    if (Now() >= slice_end()) return;
    debt_bytes_ = luad_collect(scheduler, debt_bytes_);
  }
  debt_bytes_ = 0;
}

void Instance::Collect(lua_State* L, Purpose purpose) {
  if (!script_->failed() && !forced_) OweCollection(purpose);
  SetAside(L);
  task_->RaiseIfStopped(L);
}

void Instance::JoinCollection() {
  if (script_->failed() || forced_) return DropCollection();
  awaits_verdict_ = true;
  OweCollection(Purpose::kLimit);
}

void Instance::LeaveCollection() { awaits_verdict_ = false; }

void Instance::OweCollection(Purpose purpose) {
  if (!collection_) collection_ = std::make_unique<Collection>();
  collection_->purpose = std::max(collection_->purpose, purpose);
}

void Instance::DropCollection() {
  if (collection_ && collection_->recount) EndRecount();
  collection_.reset();
  awaits_verdict_ = false;
  script_->CollectionDone(*this);
}

void Instance::WorkOnCollection(lua_State* scheduler) {
  const bool is_free = script_->being_measured() && collection_->purpose == Purpose::kLimit;
  PayCollection(scheduler);
  if (!is_free) return;
  const Duration before = cpu_;
  TakeCpu(Now());
  cpu_ = before;
}

void Instance::PayCollection(lua_State* scheduler) {
  Collection& collection = *collection_;
  do {
    if (collection.recount) {
      if (!ContinueRecount()) return;
      collection.met_weak_table = collection.recount->met_weak_table();
      EndRecount();
    }
    if (!vm_.CollectUntil(collection.until_cycle, slice_end())) return;
    memory_->Settle();
  } while (StartNextSearch(scheduler));
  collection_.reset();
  vm_.heap().Settle();
  if (awaits_verdict_) script_->CollectionDone(*this);
}

// Each of the two ways misses something: a recount what weak tables hold, and the collector the
// short strings that only other scripts hold. So the cheaper goes first, and the other if it
// matters.
bool Instance::StartNextSearch(lua_State* scheduler) {
  Collection& collection = *collection_;
  const Budget& budget = *script_->budget();
  const bool over_limit = budget.used() > budget.limit();
  const bool shared = vm_.use() == Vm::Use::kShared;
  bool recounts = false;
  if (collection.written_off != nullptr) {
    const bool matters = over_limit || collection.purpose != Purpose::kLimit;
    if (collection.until_cycle != 0 || !collection.met_weak_table || !matters) return false;
  } else if (collection.until_cycle != 0) {
    if (!shared || !(over_limit || may_hold_orphans_)) return false;
    recounts = true;
  } else {
    // Garbage that is written off must be freed some time, and by those who make it.
    const size_t vm_bytes = vm_.heap_bytes();
    const bool small = vm_bytes > kSmallVmBytes && memory_->used() < vm_bytes / 4 + outside_bytes_;
    recounts = shared && (may_hold_orphans_ || (small && !vm_.IsMostlyGarbage()));
  }
  if (recounts) {
    StartRecount(scheduler);
  } else {
    collection.until_cycle = vm_.cycles + kCyclesInFullCollection;
  }
  return true;
}

void Instance::AdoptOrphans() {
  // Each takes 16 bytes to hold and about 70 to be, so a small script can hold few.
  constexpr size_t kLeastBytes = 64 * kKiB;
  if (memory_->used() < kLeastBytes) return;
  may_hold_orphans_ = true;
  script_->StartCollection();
}

void Instance::StartRecount(lua_State* scheduler) {
  Heap::Owner* old = collection_->written_off =
      std::exchange(memory_, Heap::NewOwner(script_->budget(), /*brief=*/false));
  may_hold_orphans_ = false;
  old->Refund(outside_bytes_);
  memory_->Charge(outside_bytes_);
  collection_->unchecked.swap(resources_);
  anchors_.PushTable(scheduler);
  collection_->recount = Recount::Start(scheduler, vm_.heap(), *old, *memory_);
}

// What a dead handle holds outside Lua is garbage too.
bool Instance::ContinueRecount() {
  Recount& recount = *collection_->recount;
  if (!recount.Continue(slice_end())) return false;
  while (Resource* resource = PopFront(collection_->unchecked)) {
    recount.Reached(*resource) ? resources_.push_back(*resource) : resource->Release();
    if (Now() >= slice_end()) return false;
  }
  return true;
}

void Instance::EndRecount() {
  resources_.splice(resources_.end(), collection_->unchecked);
  collection_->recount.reset();
  vm_.heap().EndOwner(collection_->written_off);
  memory_->Settle();
}

}  // namespace luad
