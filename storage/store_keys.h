// What the store keeps in memory about keys: all those in use, and the most recent of the others.
// The store's lock guards everything here.

#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "luad/store.h"
#include "runtime/core/list.h"
#include "runtime/core/turns.h"
#include "storage/store_queue.h"

namespace luad::storage {

struct PageRequest;

// The part of an Access that the store's threads reach.
class Accessor : public Store::Access, public ListItem<Accessor>, public ListItem<Turns<Accessor>> {
 public:
  using Access::page_;
  using Access::record_;
  using Access::status_;

  void LeaveKey() { ListItem<Accessor>::unlink(); }
  void LeaveReads() { ListItem<Turns<Accessor>>::unlink(); }

  Store::Party party = nullptr;
  KeyState* state = nullptr;
  Store::Listener* listener = nullptr;  // While an operation is pending.
  std::optional<std::list<PendingWrite>::iterator> write;
  std::shared_ptr<PageRequest> page_request;
  absl::Status lock_failure;  // What it was given with the lock has failed to commit.
};

using Waiters = List<Accessor, Accessor>;

// A namespace, for as long as it has the state of a key.
struct Space : ListItem<Space>, ListItem<Turns<Accessor>> {
  std::string_view name;
  size_t keys = 0;
  List<KeyState, KeyState> unused;  // The oldest first.
  size_t unused_bytes = 0;

  Turns<Accessor> reads;
  WriteQueue writes;
  size_t queued_bytes = 0;  // Of its writes, blocked ones too.
  uint64_t next_turn = 0;   // See Batcher.
};

struct KeyState : ListItem<KeyState> {
  KeyState(Space& in, std::string_view bytes) : space(in), key(bytes) {}

  [[nodiscard]] bool locked() const { return holder != nullptr || !blocked.empty(); }

  Space& space;
  const std::string key;
  size_t users = 0;

  std::optional<Store::Record> committed;  // None until it has been read or written.
  bool loading = false;
  PendingWrite* newest = nullptr;  // The last write on its way to the disk, unless that must fail.
  Accessor* holder = nullptr;
  std::list<PendingWrite> blocked;  // By the holder, or by what it has left here.

  // A chain is a write and the updates that were made from it, each from the one before. Those
  // that are still queued in the last chain to fail, or in an earlier one, get its failure.
  uint64_t chains = 0;
  uint64_t failed_chain = 0;
  absl::Status failure;

  Waiters getters;
  Waiters awaiters;
  Waiters lockers;
  uint64_t wakings = 0;  // How often the awaiters have been given an answer.
};

// When the cache is full, the namespace that has the most in it loses its oldest key.
class KeyCache {
 public:
  explicit KeyCache(size_t limit_bytes) : limit_bytes_(limit_bytes) {}

  // Finds or makes the key's state, which stays until Release has matched every use.
  KeyState& Use(std::string_view name_space, std::string_view key);
  KeyState& Use(KeyState& state);
  void Release(KeyState& state);

 private:
  // It has its hash, which chooses both the table and the place in that.
  struct Name {
    Name(std::string_view name_space, std::string_view bytes);
    bool operator==(const Name&) const = default;

    size_t hash;
    std::string_view space;
    std::string_view key;
  };
  struct HashOfName {
    size_t operator()(const Name& name) const { return name.hash; }
  };
  using Table = absl::flat_hash_map<Name, std::unique_ptr<KeyState>, HashOfName>;

  Table& TableOf(const Name& name);
  Space& Find(std::string_view name_space);
  void Consider(Space& space);
  void Unlist(KeyState& state);
  void Remove(KeyState& state);

  const size_t limit_bytes_;
  std::map<std::string, Space, std::less<>> spaces_;
  // Many, because a table grows in one step, and the lock is held meanwhile.
  std::array<Table, 256> tables_;
  List<Space, Space> unseen_;  // All of them, the next to Consider first.
  Space* largest_ = nullptr;   // As far as is known.
  size_t unused_bytes_ = 0;
};

}  // namespace luad::storage
