#include "server/events/transcript.h"

#include <algorithm>
#include <string>

#include "common/utf8.h"

namespace luad::server {

void Transcript::AddOutput(std::string_view bytes) {
  const std::string_view kept = Utf8Prefix(bytes, dropped_bytes_ > 0 ? 0 : room_bytes_);
  room_bytes_ -= kept.size();
  dropped_bytes_ += bytes.size() - kept.size();
  if (kept.empty() || (!events_.empty() && JoinOutput(events_.back(), kept))) return;
  events_.emplace_back(Output{std::string(kept)});
}

void Transcript::AddLog(LogLevel level, std::string_view text) {
  if (KeepWhole(text)) events_.emplace_back(LogLine{level, std::string(text)});
}

bool Transcript::AddEmitted(std::string_view packed_value) {
  if (!KeepWhole(packed_value)) return false;
  events_.emplace_back(Emitted{std::string(packed_value)});
  return true;
}

bool Transcript::KeepWhole(std::string_view item) {
  // Even an empty item takes room, here and in the reply.
  constexpr size_t kItemBytes = 8;
  const size_t size = std::max(item.size(), kItemBytes);
  if (dropped_bytes_ > 0 || size > room_bytes_) {
    dropped_bytes_ += size;
    return false;
  }
  room_bytes_ -= size;
  return true;
}

}  // namespace luad::server
