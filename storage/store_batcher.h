// Makes batches out of the staged writes of all namespaces. The store's lock guards it.
//
// Namespaces take turns by bytes. A clock counts what one namespace would have written by now, and
// after a turn a namespace is next due when that clock has moved on by what it wrote. So one large
// write is followed by many turns of the others, and a newcomer is due at once.

#pragma once

#include <cstdint>
#include <map>

#include "storage/store_keys.h"

namespace luad::storage {

// A batch takes no further write once it has this much.
inline constexpr size_t kBatchBytes = 4 * kMiB;

class Batcher {
 public:
  using Writes = WriteQueue::Writes;

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  // Takes the first of `writes`.
  void Push(Writes& writes);

  // Whether the next batch is one of large writes, or has failed before. There must be one.
  [[nodiscard]] bool NextIsRisky() const { return due_.begin()->second->writes.NextIsRisky(); }
  // Fills an empty batch.
  void TakeBatch(Writes& batch);
  // Takes back a batch that did not fit on the disk, to give it out again in smaller parts.
  void PutBack(Writes& batch);

 private:
  void Enter(Space& space);

  std::multimap<uint64_t, Space*> due_;  // Those with staged writes, by their next turn.
  uint64_t clock_ = 0;
  size_t size_ = 0;
  size_t short_batches_left_ = 0;
};

}  // namespace luad::storage
