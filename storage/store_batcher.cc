#include "storage/store_batcher.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

namespace luad::storage {
namespace {

// A namespace's part of a batch while it has company. No turn counts for less, as each is a commit.
constexpr size_t kTurnBytes = 128 * kKiB;
// Company that has left is likely to be back, and would then have to sit out a long batch.
constexpr size_t kShortBatches = 256;

}  // namespace

void Batcher::Push(Writes& writes) {
  Space& space = writes.front().key.space;
  if (space.writes.empty()) Enter(space);
  space.writes.Push(writes);
  ++size_;
}

void Batcher::TakeBatch(Writes& batch) {
  if (due_.size() > 1) {
    short_batches_left_ = kShortBatches;
  } else if (short_batches_left_ > 0) {
    --short_batches_left_;
  }
  const size_t turn_bytes = short_batches_left_ > 0 ? kTurnBytes : kBatchBytes;
  const bool risky = NextIsRisky();
  clock_ = due_.begin()->first;

  // Those that are not due yet come along, since the sync is the same.
  absl::InlinedVector<Space*, 4> served;
  size_t bytes = 0;
  for (auto next = due_.begin(); next != due_.end() && bytes < kBatchBytes;) {
    Space& space = *next->second;
    if (space.writes.NextIsRisky() != risky) {
      ++next;
      continue;
    }
    next = due_.erase(next);
    served.push_back(&space);
    const size_t taken = space.writes.Take(batch, turn_bytes);
    bytes += taken;
    space.next_turn = std::max<uint64_t>(space.next_turn, clock_ + std::max(taken, kTurnBytes));
    if (risky) break;
  }
  for (Space* space : served) {
    if (!space->writes.empty()) Enter(*space);
  }
  size_ -= batch.size();
}

// The writes of each namespace lie together.
void Batcher::PutBack(Writes& batch) {
  size_ += batch.size();
  while (!batch.empty()) {
    Space& space = batch.front().key.space;
    const auto end = std::ranges::find_if(
        batch, [&space](const PendingWrite& write) { return &write.key.space != &space; });
    Writes own;
    own.splice(own.end(), batch, batch.begin(), end);
    if (space.writes.empty()) Enter(space);
    space.writes.PutBack(own);
  }
}

void Batcher::Enter(Space& space) {
  space.next_turn = std::max(space.next_turn, clock_);
  due_.emplace(space.next_turn, &space);
}

}  // namespace luad::storage
