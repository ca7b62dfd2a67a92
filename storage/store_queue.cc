#include "storage/store_queue.h"

#include <algorithm>

namespace luad::storage {
namespace {

constexpr size_t kTurnBytes = kMiB;
// A writer has separate turns for writes of this size. Otherwise its update of a shared counter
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
  while (!writes.empty()) {
    PendingWrite& write = writes.front();
    const size_t bytes = Footprint(write);
    Turn& turn = turns_[{write.writer, bytes >= kBulkBytes}];
    if (turn.round < open_round_ || turn.bytes >= kTurnBytes) {
      turn = {.round = std::max(open_round_, turn.round + 1)};
    }
    turn.bytes += bytes;
    write.slot = 2 * turn.round + (bytes >= kTurnBytes ? 1 : 0);
    if (write.key.newest != nullptr) write.slot = std::max(write.slot, write.key.newest->slot);
    write.key.newest = &write;
    Writes& slot = slots_[write.slot];
    slot.splice(slot.end(), writes, writes.begin());
    ++size_;
  }
}

bool WriteQueue::NextIsRisky() const {
  const uint64_t slot = slots_.begin()->first;
  return slot == kRetrySlot || IsLarge(slot);
}

void WriteQueue::TakeBatch(Writes& batch) {
  const uint64_t first = slots_.begin()->first;
  const size_t most = first == kRetrySlot ? std::min(retry_writes_, slots_[first].size()) : size_;
  // One that has gone well is followed by a longer one, and one that has not is put back.
  if (first == kRetrySlot) retry_writes_ = 2 * most;

  for (size_t bytes = 0; bytes < kBatchBytes && batch.size() < most;) {
    auto& [slot, writes] = *slots_.begin();
    // Small writes would have to wait for the large one's sync.
    if (IsLarge(slot) != IsLarge(first)) break;
    open_round_ = std::max(open_round_, slot / 2 + 1);
    bytes += Footprint(writes.front());
    Move(writes, writes.begin(), batch);
    if (writes.empty()) slots_.erase(slots_.begin());
  }
  absl::erase_if(turns_, [this](const auto& turn) { return turn.second.round < open_round_; });
}

void WriteQueue::PutBack(Writes& batch) {
  retry_writes_ = (batch.size() + 1) / 2;
  size_ += batch.size();
  for (PendingWrite& write : batch) write.status = absl::OkStatus();
  Writes& slot = slots_[kRetrySlot];
  slot.splice(slot.begin(), batch);
}

void WriteQueue::Move(Writes& from, Writes::iterator write, Writes& to) {
  to.splice(to.end(), from, write);
  --size_;
}

}  // namespace luad::storage
