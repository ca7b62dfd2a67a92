#include "storage/store_keys.h"

#include "absl/hash/hash.h"

namespace luad::storage {
namespace {

// No one value may push more than this part of the cache out.
constexpr size_t kLargestShare = 4;
// A table with this many slots for each key gives back what a flood has made it take.
constexpr size_t kSparseSlots = 16;

size_t Footprint(const KeyState& state) {
  constexpr size_t kMapAndValueBytes = 128;
  return sizeof(KeyState) + kMapAndValueBytes + state.key.size() + state.committed->size();
}

}  // namespace

KeyCache::Name::Name(std::string_view name_space, std::string_view bytes)
    : hash(absl::HashOf(absl::string_view(name_space.data(), name_space.size()),
                        absl::string_view(bytes.data(), bytes.size()))),
      space(name_space),
      key(bytes) {}

KeyState& KeyCache::Use(std::string_view name_space, std::string_view key) {
  Name name(name_space, key);
  Table& table = TableOf(name);
  if (const auto found = table.find(name); found != table.end()) {
    return Use(*found->second);
  }
  auto made = std::make_unique<KeyState>(Find(name_space), key);
  KeyState& state = *made;
  ++state.space.keys;
  name.space = state.space.name;
  name.key = state.key;
  table.try_emplace(name, std::move(made));
  return Use(state);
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

// By the top bits, as a table uses the others.
KeyCache::Table& KeyCache::TableOf(const Name& name) {
  return tables_[name.hash / (SIZE_MAX / tables_.size() + 1)];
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
  const Name name(space.name, state.key);
  Table& table = TableOf(name);
  table.erase(table.find(name));
  if (table.capacity() > kSparseSlots * (table.size() + 1)) table.rehash(0);
  if (--space.keys > 0) return;
  if (largest_ == &space) largest_ = nullptr;
  spaces_.erase(spaces_.find(space.name));
}

}  // namespace luad::storage
