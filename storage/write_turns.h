// The order in which writes reach the database. It has no lock of its own.
//
// Parties take turns by bytes, each in its own order. What a write costs is known only once it has
// run, so its party is next due when a clock has moved on by that much. A newcomer is due at once.

#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>

namespace luad::storage {

template <typename Write>
class WriteTurns {
 public:
  [[nodiscard]] bool empty() const { return size_ == 0; }

  void Push(const std::string& party, Write write) {
    const auto [line, is_new] = lines_.try_emplace(party);
    line->second.push_back(std::move(write));
    if (is_new) due_.emplace(clock_, line);
    ++size_;
  }

  // The write whose turn it is. There must be one.
  Write& Next() {
    // A party with nothing to write has kept its place, lest it shed its debt by pausing.
    for (; due_.begin()->second->second.empty(); due_.erase(due_.begin())) {
      lines_.erase(due_.begin()->second);
    }
    return due_.begin()->second->second.front();
  }

  // Takes it. EndTurn must come before the next is looked at.
  Write Take() {
    Write write = std::move(Next());
    clock_ = due_.begin()->first;
    due_.begin()->second->second.pop_front();
    --size_;
    return write;
  }

  void EndTurn(uint64_t bytes) {
    auto turn = due_.extract(due_.begin());
    turn.key() += std::max(bytes, kLeastTurnBytes);
    due_.insert(std::move(turn));
    if (!empty()) return;
    due_.clear();
    lines_.clear();
  }

 private:
  // The smallest write changes a page.
  static constexpr uint64_t kLeastTurnBytes = 4 << 10;

  using Lines = std::map<std::string, std::deque<Write>>;

  Lines lines_;
  std::multimap<uint64_t, typename Lines::iterator> due_;  // Equal keys stay in their order.
  uint64_t clock_ = 0;
  size_t size_ = 0;
};

}  // namespace luad::storage
