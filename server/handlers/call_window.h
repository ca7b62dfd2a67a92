#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "server/limits.h"

namespace luad::server {

// How many calls a CallStream may have in flight. Their answers may all come at once, so there
// should be few enough for those to fit. But a call may wait for one behind it, so a window that
// stays full must open in the end.
class CallWindow {
 public:
  static constexpr Duration kTick = std::chrono::milliseconds(10);

  [[nodiscard]] size_t size() const { return size_; }

  void OnAnswers(size_t count, size_t bytes) {
    // A few small answers among large ones must not open the window.
    constexpr size_t kRemembered = 256;
    const size_t kept = kRemembered - std::min(count, kRemembered);
    answer_bytes_ = std::max(bytes / count, (answer_bytes_ * kept + bytes) / (kept + count));
    size_ = CallsThatFill(kStreamBytes);
    silence_ = {};
  }

  // The window has been full for kTick more, with no answer to send.
  void OnTick(size_t in_flight) {
    const size_t safe = CallsThatFill(kStreamUnsentBytes);
    if (size_ < safe) {
      size_ = std::min(2 * size_, safe);
      return;
    }
    silence_ += kTick;
    if (silence_ < (answer_bytes_ == 0 ? kPatienceWithGuess : kPatienceWithAnswers)) return;
    size_ = std::min(2 * std::max(size_, in_flight), kStreamCalls);
    silence_ = {};
  }

 private:
  static constexpr size_t kGuessedAnswerBytes = 1 * kMiB;
  static constexpr Duration kPatienceWithGuess = std::chrono::seconds(1);
  static constexpr Duration kPatienceWithAnswers = std::chrono::seconds(10);

  [[nodiscard]] size_t CallsThatFill(size_t bytes) const {
    return std::clamp<size_t>(bytes / (answer_bytes_ == 0 ? kGuessedAnswerBytes : answer_bytes_), 1,
                              kStreamCalls);
  }

  size_t answer_bytes_ = 0;  // Of a recent answer; 0 before the first.
  size_t size_ = CallsThatFill(kStreamBytes);
  Duration silence_{};
};

}  // namespace luad::server
