#include "storage/store_keys.h"

#include "absl/hash/hash.h"

namespace luad::storage {
namespace {

// No one value may push more than this part of the cache out.
constexpr size_t kLargestShare = 4;

size_t Footprint(const KeyState& state) {
  constexpr size_t kMapAndValueBytes = 96;
  return sizeof(KeyState) + kMapAndValueBytes + state.key.size() + state.committed->size();
}

size_t Hash(std::string_view key) { return absl::Hash<std::string_view>()(key); }

}  // namespace

KeyState& KeyCache::Use(std::string_view name_space, std::string_view key) {
  Space& space = Find(name_space);
  const size_t hash = Hash(key);
  auto place = space.keys.lower_bound(hash);
  for (; place != space.keys.end() && place->first == hash; ++place) {
    if (place->second->key == key) return Use(*place->second);
  }
  return Use(*space.keys.emplace_hint(place, hash, std::make_unique<KeyState>(space, key))->second);
}

KeyState& KeyCache::Use(KeyState& state) {
  if (state.is_linked()) Unlist(state);
  ++state.users;
  return state;
}

void KeyCache::Release(KeyState& state) {
  if (--state.users > 0) return;
  if (!state.committed || Footprint(state) > limit_bytes_ / kLargestShare) return Remove(state);
  Space& space = state.space;
  space.unused.push_back(state);
  space.unused_bytes += Footprint(state);
  unused_bytes_ += Footprint(state);
  if (unused_bytes_ <= limit_bytes_) return;

  // To look at one more namespace for each key that leaves finds the largest soon enough.
  Consider(space);
  while (unused_bytes_ > limit_bytes_) {
    Space& next = *PopFront(unseen_);
    unseen_.push_back(next);
    Consider(next);
    if (largest_->unused.empty()) continue;
    KeyState& oldest = largest_->unused.front();
    Unlist(oldest);
    Remove(oldest);
  }
}

Space& KeyCache::Find(std::string_view name_space) {
  if (const auto found = spaces_.find(name_space); found != spaces_.end()) return found->second;
  auto& [name, space] = *spaces_.try_emplace(std::string(name_space)).first;
  space.name = name;
  unseen_.push_back(space);
  return space;
}

void KeyCache::Consider(Space& space) {
  if (largest_ == nullptr || space.unused_bytes > largest_->unused_bytes) largest_ = &space;
}

void KeyCache::Unlist(KeyState& state) {
  state.unlink();
  state.space.unused_bytes -= Footprint(state);
  unused_bytes_ -= Footprint(state);
}

void KeyCache::Remove(KeyState& state) {
  Space& space = state.space;
  auto place = space.keys.lower_bound(Hash(state.key));
  while (place->second.get() != &state) ++place;
  space.keys.erase(place);
  if (!space.keys.empty()) return;
  if (largest_ == &space) largest_ = nullptr;
  spaces_.erase(spaces_.find(space.name));
}

}  // namespace luad::storage
