#include "runtime/vm/reclaimer.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"

namespace luad {
namespace {

// Between two collections of a namespace that is within its share.
constexpr Duration kLeastInterval = std::chrono::seconds(10);

}  // namespace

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
  looks_again_at_ = kNever;
  for (std::shared_ptr<RunningScript>& script : list_()) {
    const bool suspect = script->space().memory->HoldsItsShare();
    if (suspect) script->Measure();
    (suspect ? collecting_ : others_).push_back(std::move(script));
  }
}

bool Reclaimer::MeasureOthers() {
  const Instant now = Now();
  std::erase_if(others_, [&](const std::shared_ptr<RunningScript>& script) {
    if (script->space().measured_at > now - kLeastInterval) return false;
    script->Measure();
    collecting_.push_back(script);
    return true;
  });
  return !collecting_.empty();
}

// It looks again after each slice, which is simpler than being told, and is rare.
Instant Reclaimer::RunTurn() {
  mailbox().DeliverAll();
  if (Now() >= looks_again_at_ && !alerted_.exchange(true)) Deliver();
  for (; !collecting_.empty(); collecting_.pop_back()) {
    const std::optional<size_t> bytes = collecting_.back()->live_bytes();
    if (!bytes) return Now() + kSlice;
    collected_.push_back({std::move(collecting_.back()), *bytes});
  }
  if (!collected_.empty()) Judge();
  if (!collecting_.empty()) return Now() + kSlice;
  others_.clear();
  std::erase_if(ending_, [](const auto& script) { return !script->Status(); });
  if (!ending_.empty() || Now() < rests_until_) return Now() + kSlice;
  alerted_ = false;
  return looks_again_at_;
}

void Reclaimer::Judge() {
  struct Holding {
    size_t bytes = 0;
    std::vector<Suspect> scripts;  // The largest last.
  };
  std::ranges::sort(collected_, {}, &Suspect::bytes);
  absl::flat_hash_map<Namespace*, Holding> holdings;
  size_t live_bytes = 0;
  for (Suspect& suspect : collected_) {
    // What it holds is about to be freed.
    if (suspect.script->failed()) {
      suspect.bytes = 0;
      ending_.push_back(suspect.script);
    }
    Holding& holding = holdings[&suspect.script->space()];
    holding.bytes += suspect.bytes;
    live_bytes += suspect.bytes;
    holding.scripts.push_back(suspect);
  }
  absl::flat_hash_set<const Namespace*> unmeasured;
  for (const auto& script : others_) {
    if (!holdings.contains(&script->space())) unmeasured.insert(&script->space());
  }
  size_t others_bytes = 0;
  for (const Namespace* space : unmeasured) others_bytes += space->memory->used();

  Budget& total = *context_.memory;
  if (live_bytes + others_bytes > total.limit()) {
    if (MeasureOthers()) return;
    // What the others have gained may be live, and if all go to sleep no alarm will follow.
    if (!unmeasured.empty()) looks_again_at_ = Now() + kLeastInterval;
  }
  collected_.clear();
  for (const Namespace* space : unmeasured) {
    live_bytes += std::min(space->memory->used(), space->measured_bytes);
  }
  for (auto& [space, holding] : holdings) {
    space->measured_bytes = holding.bytes;
    space->measured_at = Now();
  }
  while (live_bytes > total.limit()) {
    const auto bytes = [](const auto& entry) { return entry.second.bytes; };
    Holding& largest = std::ranges::max_element(holdings, {}, bytes)->second;
    // Then another has grown past its share meanwhile, and the next round is its.
    if (largest.bytes <= total.equal_share()) break;
    const Suspect& victim = largest.scripts.back();
    victim.script->Stop(victim.script->MemoryFailure(total));
    ending_.push_back(victim.script);
    largest.bytes -= victim.bytes;
    live_bytes -= victim.bytes;
    largest.scripts.pop_back();
  }
  // Garbage that it has left alone may raise the alarm again at once.
  constexpr Duration kRest = std::chrono::milliseconds(20);
  rests_until_ = Now() + kRest;
  total.NoteLiveData(std::min(live_bytes, total.limit()));
}

}  // namespace luad
