#include "server/handlers/backlog.h"

#include <iterator>
#include <utility>

namespace luad::server {
namespace {

// Keeps a piece far below any client's limit on one message.
constexpr size_t kPieceBytes = 64 * kKiB;

size_t TextBytes(const Backlog::Event& event) {
  if (const auto* output = std::get_if<Backlog::Output>(&event)) return output->bytes.size();
  if (const auto* line = std::get_if<Backlog::LogLine>(&event)) return line->text.size();
  if (const auto* value = std::get_if<Backlog::Emitted>(&event)) return value->packed_value.size();
  return 0;
}

// Appends to `event` if it is output and has room.
bool Join(Backlog::Event& event, std::string_view bytes) {
  auto* output = std::get_if<Backlog::Output>(&event);
  if (output == nullptr || output->bytes.size() + bytes.size() > kPieceBytes) return false;
  output->bytes += bytes;
  return true;
}

}  // namespace

void Backlog::AddOutput(std::string_view bytes) {
  if (!events_.empty() && Join(events_.back(), bytes)) {
    text_bytes_ += bytes.size();
  } else {
    Add(Output{std::string(bytes)});
  }
}

void Backlog::AddProgress(Progress progress) {
  if (progress_) {
    const auto after = events_.erase(*progress_);
    if (after != events_.begin() && after != events_.end()) {
      const auto* output = std::get_if<Output>(&*after);
      if (output != nullptr && Join(*std::prev(after), output->bytes)) events_.erase(after);
    }
  }
  progress_ = events_.insert(events_.end(), progress);
}

void Backlog::Add(Event event) {
  text_bytes_ += TextBytes(event);
  events_.push_back(std::move(event));
}

std::optional<Backlog::Event> Backlog::Take() {
  if (events_.empty()) return std::nullopt;
  if (progress_ == events_.begin()) progress_.reset();
  text_bytes_ -= TextBytes(events_.front());
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

}  // namespace luad::server
