#include "runtime/vm/reclaimer.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace luad {

Reclaimer::Reclaimer(Context& context, std::function<Scripts()> list)
    : Actor(context.pool, std::make_shared<Pool::Group>(std::make_shared<Pool::Share>())),
      context_(context),
      list_(std::move(list)) {
  context.memory->SetAlarm([this] {
    if (!alerted_.load(std::memory_order_relaxed) && !alerted_.exchange(true))
      mailbox().Post(*this);
  });
}

Reclaimer::~Reclaimer() {
  context_.memory->SetAlarm([] {});
}

void Reclaimer::Deliver() {
  for (std::shared_ptr<RunningScript>& script : list_()) {
    if (!script->space().memory->HoldsItsShare()) continue;
    script->Measure();
    collecting_.push_back(std::move(script));
  }
}

// It looks again after each slice, which is simpler than being told, and is rare.
Instant Reclaimer::RunTurn() {
  mailbox().DeliverAll();
  for (; !collecting_.empty(); collecting_.pop_back()) {
    const std::optional<size_t> bytes = collecting_.back()->live_bytes();
    if (!bytes) return Now() + kSlice;
    collected_.push_back({std::move(collecting_.back()), *bytes});
  }
  if (!collected_.empty()) Judge();
  std::erase_if(ending_, [](const auto& script) { return !script->Status(); });
  if (!ending_.empty()) return Now() + kSlice;
  alerted_ = false;
  return kNever;
}

void Reclaimer::Judge() {
  struct Holding {
    size_t bytes = 0;
    std::vector<Suspect> scripts;  // The largest last.
  };
  std::ranges::sort(collected_, {}, &Suspect::bytes);
  absl::flat_hash_map<const Namespace*, Holding> holdings;
  size_t suspects_bytes = 0;
  for (Suspect& suspect : std::exchange(collected_, {})) {
    // What it holds is about to be freed.
    if (suspect.script->failed()) {
      suspect.bytes = 0;
      ending_.push_back(suspect.script);
    }
    Holding& holding = holdings[&suspect.script->space()];
    holding.bytes += suspect.bytes;
    suspects_bytes += suspect.bytes;
    holding.scripts.push_back(std::move(suspect));
  }

  // The suspects may have made new garbage since, so only the others count as they are now.
  Budget& total = *context_.memory;
  size_t others_bytes = total.used();
  for (const auto& [space, holding] : holdings) {
    others_bytes -= std::min(others_bytes, space->memory->used());
  }
  while (suspects_bytes + others_bytes > total.limit()) {
    const auto bytes = [](const auto& entry) { return entry.second.bytes; };
    Holding& largest = std::ranges::max_element(holdings, {}, bytes)->second;
    // Then it is the others' garbage, or their growth, and the next round is theirs.
    if (largest.bytes <= total.equal_share()) break;
    const Suspect& victim = largest.scripts.back();
    victim.script->Stop(victim.script->MemoryFailure(total));
    ending_.push_back(victim.script);
    largest.bytes -= victim.bytes;
    suspects_bytes -= victim.bytes;
    largest.scripts.pop_back();
  }
  total.NoteLiveData(std::min(suspects_bytes + others_bytes, total.limit()));
}

}  // namespace luad
