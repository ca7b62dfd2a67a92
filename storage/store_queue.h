// The order in which one namespace's staged writes go to the disk. The store's lock guards it.
//
// Scripts take turns: a round has about 1 MiB of each, or one larger write, and its small writes
// come first. No write passes an earlier one to the same key.

#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "luad/limits.h"
#include "luad/store.h"

namespace luad::storage {

class Accessor;
struct KeyState;

struct PendingWrite {
  KeyState& key;
  Store::Record record;
  std::shared_ptr<void> charge;
  Accessor* owner;  // Null once it has withdrawn.
  bool is_update;   // It was made from the write before it.
  bool blocked = false;
  uint64_t chain = 0;  // See KeyState.
  uint64_t slot = 0;   // In the WriteQueue.
  absl::Status status = {};
};

// About the memory that a write holds. For a small one that is a few hundred bytes.
size_t Footprint(const PendingWrite& write);

class WriteQueue {
 public:
  using Writes = std::list<PendingWrite>;

  [[nodiscard]] bool empty() const { return slots_.empty(); }

  // Takes the first of `writes`, which must have an owner, and makes it the newest of its key.
  void Push(Writes& writes);

  // Whether the next writes are large, or have failed before. There must be one.
  [[nodiscard]] bool NextIsRisky() const;
  // Adds them to `batch`, up to the one that reaches `most_bytes`. Gives their bytes.
  size_t Take(Writes& batch, size_t most_bytes);
  // Takes back what did not fit on the disk, to give it out again in smaller parts.
  void PutBack(Writes& writes);

 private:
  struct Turn {
    uint64_t round = 0;
    size_t bytes = 0;
  };

  // Round N has the slots 2N for small writes and 2N + 1 for large ones. None is empty.
  std::map<uint64_t, Writes> slots_;
  // The last of each script, for bulk and for the rest.
  absl::flat_hash_map<std::pair<Store::Party, bool>, Turn> turns_;
  uint64_t open_round_ = 1;  // The first that has not begun.
  size_t retry_writes_ = 0;  // How many of those put back the next batch takes.
};

}  // namespace luad::storage
