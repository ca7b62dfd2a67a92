// Puts answers back into the order of their lines, and bounds what waits to be printed.

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

#include "client/bell.h"
#include "client/line_answer.h"

namespace luad::client {

// Any thread may call Deliver. The rest is for one thread.
class AnswerWindow {
 public:
  // For arguments and answers together, counting those that are still to come at a guess.
  static constexpr size_t kBytes = size_t{64} << 20;

  explicit AnswerWindow(size_t most_lines) : most_lines_(most_lines) {}

  [[nodiscard]] bool empty() const { return places_.empty(); }
  [[nodiscard]] bool HasRoom() const;

  // Keeps a place for a line whose call has `bytes`. Its answer must be delivered once.
  uint64_t Reserve(uint64_t line, size_t bytes);
  // Sets the answer's `line` too.
  void Deliver(uint64_t place, LineAnswer answer);

  // Rings when something has been delivered since the last TakeReady.
  [[nodiscard]] const Bell& bell() const { return bell_; }
  // The answers that no unanswered line comes before.
  std::vector<LineAnswer> TakeReady();

 private:
  struct Place {
    LineAnswer answer;
    size_t bytes = 0;  // Of the call, and then of its answer.
    bool answered = false;
  };

  void Fill(Place& place, LineAnswer answer);

  const size_t most_lines_;
  std::deque<Place> places_;
  uint64_t first_place_ = 0;
  size_t unanswered_ = 0;
  size_t bytes_ = 0;
  size_t expected_bytes_ = size_t{1} << 20;  // Of one answer.

  const Bell bell_;
  std::mutex mutex_;
  std::vector<std::pair<uint64_t, LineAnswer>> delivered_;  // Guarded by mutex_.
};

}  // namespace luad::client
