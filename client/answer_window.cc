#include "client/answer_window.h"

#include <algorithm>

namespace luad::client {

bool AnswerWindow::HasRoom() const {
  return places_.size() < most_lines_ && bytes_ + unanswered_ * expected_bytes_ < kBytes;
}

uint64_t AnswerWindow::Reserve(uint64_t line, size_t bytes) {
  places_.push_back({.answer = {.line = line}, .bytes = bytes});
  bytes_ += bytes;
  ++unanswered_;
  return first_place_ + places_.size() - 1;
}

void AnswerWindow::Deliver(uint64_t place, LineAnswer answer) {
  std::unique_lock lock(mutex_);
  const bool first = delivered_.empty();
  delivered_.emplace_back(place, std::move(answer));
  lock.unlock();
  if (first) bell_.Ring();
}

std::vector<LineAnswer> AnswerWindow::TakeReady() {
  bell_.Silence();  // First, so that no later delivery goes unheard.
  std::unique_lock lock(mutex_);
  auto delivered = std::exchange(delivered_, {});
  lock.unlock();
  for (auto& [place, answer] : delivered) Fill(places_[place - first_place_], std::move(answer));

  std::vector<LineAnswer> ready;
  ready.reserve(delivered.size());
  for (; !places_.empty() && places_.front().answered; places_.pop_front()) {
    ready.push_back(std::move(places_.front().answer));
    bytes_ -= places_.front().bytes;
    ++first_place_;
  }
  return ready;
}

void AnswerWindow::Fill(Place& place, LineAnswer answer) {
  const size_t bytes =
      answer.failure ? answer.failure->error.ByteSizeLong() : answer.packed_results.size();
  // It rises at once and falls slowly, since a few small answers say little about the next.
  expected_bytes_ = std::max(bytes, expected_bytes_ - expected_bytes_ / 16);
  bytes_ = bytes_ - place.bytes + bytes;
  --unanswered_;
  answer.line = place.answer.line;
  place = {.answer = std::move(answer), .bytes = bytes, .answered = true};
}

}  // namespace luad::client
