#include "storage/store_queue.h"

#include <algorithm>

#include "storage/store_keys.h"

namespace luad::storage {
namespace {

constexpr size_t kTurnBytes = kMiB;
// A script has separate turns for writes of this size. Otherwise its update of a shared counter
// would wait for its own backlog, and everybody else's updates behind that.
constexpr size_t kBulkBytes = 16 * kKiB;
// Before every round.
constexpr uint64_t kRetrySlot = 0;

bool IsLarge(uint64_t slot) { return slot % 2 == 1; }

}  // namespace

size_t Footprint(const PendingWrite& write) {
  return sizeof(PendingWrite) + sizeof(KeyState) + write.key.key.size() + write.record.size();
}

void WriteQueue::Push(Writes& writes) {
  PendingWrite& write = writes.front();
  KeyState& key = write.key;
  const size_t bytes = Footprint(write);
  Turn& turn = turns_[{write.owner->party, bytes >= kBulkBytes}];
  if (turn.round < open_round_ || turn.bytes >= kTurnBytes) {
    turn = {.round = std::max(open_round_, turn.round + 1)};
  }
  turn.bytes += bytes;
  write.slot = 2 * turn.round + (bytes >= kTurnBytes ? 1 : 0);
  if (key.newest != nullptr) write.slot = std::max(write.slot, key.newest->slot);
  write.chain = write.is_update && key.newest != nullptr ? key.chains : ++key.chains;
  key.newest = &write;
  Writes& slot = slots_[write.slot];
  slot.splice(slot.end(), writes, writes.begin());
}

bool WriteQueue::NextIsRisky() const {
  const uint64_t slot = slots_.begin()->first;
  return slot == kRetrySlot || IsLarge(slot);
}

size_t WriteQueue::Take(Writes& batch, size_t most_bytes) {
  const uint64_t first = slots_.begin()->first;
  size_t left = first == kRetrySlot ? std::min(retry_writes_, slots_[first].size()) : SIZE_MAX;
  // One that has gone well is followed by a longer one, and one that has not is put back.
  if (first == kRetrySlot) retry_writes_ = 2 * left;

  const uint64_t round_before = open_round_;
  size_t bytes = 0;
  for (; bytes < most_bytes && left > 0 && !empty(); --left) {
    auto& [slot, writes] = *slots_.begin();
    // Small writes would have to wait for the large one's sync.
    if (IsLarge(slot) != IsLarge(first)) break;
    open_round_ = std::max(open_round_, slot / 2 + 1);
    bytes += Footprint(writes.front());
    batch.splice(batch.end(), writes, writes.begin());
    if (writes.empty()) slots_.erase(slots_.begin());
  }
  if (empty()) {
    turns_.clear();
  } else if (open_round_ != round_before) {
    absl::erase_if(turns_, [this](const auto& turn) { return turn.second.round < open_round_; });
  }
  return bytes;
}

void WriteQueue::PutBack(Writes& writes) {
  retry_writes_ = (writes.size() + 1) / 2;
  Writes& slot = slots_[kRetrySlot];
  slot.splice(slot.begin(), writes);
}

}  // namespace luad::storage
