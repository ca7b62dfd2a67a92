#include "storage/store_keys.h"

namespace luad::storage {
namespace {

// No one value may push more than this part of the cache out.
constexpr size_t kLargestShare = 4;

size_t Footprint(const KeyState& state) {
  constexpr size_t kMapAndValueBytes = 128;
  return sizeof(KeyState) + kMapAndValueBytes + state.name_space.size() + state.key.size() +
         state.committed->size();
}

}  // namespace

KeyState& KeyCache::Use(std::string_view name_space, std::string_view key) {
  if (const auto found = states_.find(std::pair(name_space, key)); found != states_.end()) {
    return Use(*found->second);
  }
  auto made = std::make_unique<KeyState>(name_space, key);
  KeyState& state = *made;
  states_.try_emplace({state.name_space, state.key}, std::move(made));
  return Use(state);
}

KeyState& KeyCache::Use(KeyState& state) {
  if (state.is_linked()) {
    state.unlink();
    unused_bytes_ -= Footprint(state);
  }
  ++state.users;
  return state;
}

void KeyCache::Release(KeyState& state) {
  if (--state.users > 0) return;
  if (!state.committed || Footprint(state) > limit_bytes_ / kLargestShare) return Remove(state);
  unused_.push_back(state);
  unused_bytes_ += Footprint(state);
  while (unused_bytes_ > limit_bytes_) {
    KeyState& oldest = *PopFront(unused_);
    unused_bytes_ -= Footprint(oldest);
    Remove(oldest);
  }
}

void KeyCache::Remove(KeyState& state) {
  states_.erase(states_.find({state.name_space, state.key}));
}

}  // namespace luad::storage
