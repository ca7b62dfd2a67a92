// What the store keeps in memory about keys: all those in use, and the most recent of the others.
// The store's lock guards everything here.

#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "luad/store.h"
#include "runtime/core/list.h"

namespace luad::storage {

struct KeyState;
struct PendingWrite;
struct PageRequest;

// The part of an Access that the store's threads reach.
class Accessor : public Store::Access, public ListItem<Accessor> {
 public:
  using Access::page_;
  using Access::record_;
  using Access::status_;

  Store::Listener* listener = nullptr;  // While an operation is pending.
  std::optional<std::list<PendingWrite>::iterator> write;
  PageRequest* page_request = nullptr;
  absl::Status lock_failure;  // What it was given with the lock has failed to commit.
};

struct PendingWrite {
  KeyState& key;
  Store::Record record;
  Store::Writer writer;
  std::shared_ptr<void> charge;
  Accessor* owner;  // Null once it has withdrawn.
  bool is_update;   // It was made from the write before it.
  bool blocked = false;
  uint64_t slot = 0;  // In the WriteQueue.
  absl::Status status = {};
};

struct KeyState : ListItem<KeyState> {
  KeyState(std::string_view space, std::string_view bytes) : name_space(space), key(bytes) {}

  const std::string name_space;
  const std::string key;
  size_t users = 0;

  std::optional<Store::Record> committed;  // None until it has been read or written.
  bool loading = false;
  PendingWrite* newest = nullptr;  // The last write on its way to the disk.
  Accessor* holder = nullptr;
  std::list<PendingWrite> blocked;  // By the holder.

  List<Accessor, Accessor> getters;
  List<Accessor, Accessor> awaiters;
  List<Accessor, Accessor> lockers;
};

class KeyCache {
 public:
  explicit KeyCache(size_t limit_bytes) : limit_bytes_(limit_bytes) {}

  // Finds or makes the key's state, which stays until Release has matched every use.
  KeyState& Use(std::string_view name_space, std::string_view key);
  KeyState& Use(KeyState& state);
  void Release(KeyState& state);

 private:
  void Remove(KeyState& state);

  const size_t limit_bytes_;
  absl::flat_hash_map<std::pair<std::string_view, std::string_view>, std::unique_ptr<KeyState>>
      states_;
  List<KeyState, KeyState> unused_;  // The oldest first.
  size_t unused_bytes_ = 0;
};

}  // namespace luad::storage
