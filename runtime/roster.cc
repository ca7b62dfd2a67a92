#include "runtime/roster.h"

#include <fmt/format.h>

#include <algorithm>

namespace luad {

absl::StatusOr<Roster::Admitted> Roster::Admit(ScriptSpec spec,
                                               std::shared_ptr<ScriptObserver> observer, Role role,
                                               size_t weight) {
  const RuntimeLimits& limits = context_.options.limits;
  const std::lock_guard lock(mutex_);
  if (shut_down_) return absl::UnavailableError(kShuttingDown);
  Entry& entry = Open(spec.name_space);
  if (entry.weight + weight > limits.namespace_share.Of(limits.scripts, weight_ - entry.weight)) {
    return absl::ResourceExhaustedError(
        limits.namespace_share.Refusal(fmt::format("{} scripts at once", limits.scripts)));
  }
  if (entry.scripts.contains(spec.id)) {
    return absl::AlreadyExistsError(fmt::format("script {} is running already", spec.id));
  }
  const auto forget = [this, &entry, weight](RunningScript& ended) {
    const std::lock_guard held(mutex_);
    entry.scripts.erase(ended.id());
    entry.weight -= weight;
    weight_ -= weight;
    if (shut_down_ && weight_ == 0) all_ended_.notify_all();
  };
  auto script = std::make_shared<RunningScript>(context_, entry.space, std::move(spec),
                                                std::move(observer), forget, role);
  entry.scripts.emplace(script->id(), script);
  entry.weight += weight;
  weight_ += weight;
  return Admitted{std::move(script), entry.main_vm->vm()};
}

Roster::Entry& Roster::Open(std::string_view name_space) {
  if (const auto found = entries_.find(name_space); found != entries_.end()) return found->second;
  DropIdle();
  Entry& entry = entries_[std::string(name_space)];
  entry.space = std::make_shared<Namespace>(context_, std::string(name_space));
  entry.main_vm = std::make_unique<PooledVm>(context_, *entry.space);
  return entry;
}

// A few are kept, since a VM takes longer to make than most scripts take to run.
void Roster::DropIdle() {
  constexpr ptrdiff_t kMostIdle = 64;
  const auto idle = [](const auto& named) { return named.second.weight == 0; };
  if (std::ranges::count_if(entries_, idle) < kMostIdle) return;
  for (auto& named : entries_) {
    // The pool deletes it.
    if (idle(named)) named.second.main_vm.release()->vm().PostVacate();
  }
  std::erase_if(entries_, idle);
}

std::vector<std::shared_ptr<RunningScript>> Roster::All() {
  std::vector<std::shared_ptr<RunningScript>> found;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, entry] : entries_) {
    for (const auto& [id, script] : entry.scripts) found.push_back(script);
  }
  return found;
}

std::vector<std::shared_ptr<Script>> Roster::Of(std::string_view name_space) {
  std::vector<std::shared_ptr<Script>> found;
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(name_space); entry != entries_.end()) {
    for (const auto& [id, script] : entry->second.scripts) found.push_back(script);
  }
  return found;
}

std::shared_ptr<Script> Roster::Find(std::string_view name_space, std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(name_space);
  if (entry == entries_.end()) return nullptr;
  const auto found = entry->second.scripts.find(id);
  return found == entry->second.scripts.end() ? nullptr : found->second;
}

void Roster::Shutdown() {
  std::unique_lock lock(mutex_);
  shut_down_ = true;
  for (const auto& [name, entry] : entries_) {
    for (const auto& [id, script] : entry.scripts) {
      script->Stop({ErrorKind::kInterrupted, kShuttingDown});
    }
  }
  all_ended_.wait(lock, [this] { return weight_ == 0; });
}

}  // namespace luad
