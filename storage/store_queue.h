// The order in which staged writes go to the disk. The store's lock guards it.
//
// Writers take turns: a round has about 1 MiB of each, or one larger write, and its small writes
// come first. No write passes an earlier one to the same key.

#pragma once

#include <cstdint>
#include <list>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "luad/limits.h"
#include "storage/store_keys.h"

namespace luad::storage {

// A batch takes no further write once it has this much.
inline constexpr size_t kBatchBytes = 4 * kMiB;

// About the memory that a write holds. For a small one that is a few hundred bytes.
size_t Footprint(const PendingWrite& write);

class WriteQueue {
 public:
  using Writes = std::list<PendingWrite>;

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  // Takes all of `writes`, and makes each the newest of its key.
  void Push(Writes& writes);

  // Whether the next batch is one of large writes, or has failed before. There must be one.
  [[nodiscard]] bool NextIsRisky() const;
  void TakeBatch(Writes& batch);
  // Takes back a batch that did not fit on the disk, to give it out again in smaller parts.
  void PutBack(Writes& batch);

  // Moves the writes that `chosen` is true of to `taken`. It sees each key's in their order.
  template <typename Predicate>
  void TakeIf(Writes& taken, Predicate chosen) {
    for (auto& [slot, writes] : slots_) {
      for (auto next = writes.begin(); next != writes.end();) {
        if (const auto write = next++; chosen(*write)) Move(writes, write, taken);
      }
    }
    std::erase_if(slots_, [](const auto& slot) { return slot.second.empty(); });
  }

 private:
  struct Turn {
    uint64_t round = 0;
    size_t bytes = 0;
  };

  void Move(Writes& from, Writes::iterator write, Writes& to);

  // Round N has the slots 2N for small writes and 2N + 1 for large ones. None is empty.
  std::map<uint64_t, Writes> slots_;
  // The last of each writer, for bulk and for the rest.
  absl::flat_hash_map<std::pair<Store::Writer, bool>, Turn> turns_;
  uint64_t open_round_ = 1;  // The first that has not begun.
  size_t size_ = 0;
  size_t retry_writes_ = 0;  // How many of those put back the next batch takes.
};

}  // namespace luad::storage
