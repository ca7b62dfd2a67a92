#include "runtime/vm/room.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "runtime/codec/packed_reader.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

// What Lua takes for each, with the allocator's tags.
constexpr size_t kTableBytes = 72;
constexpr size_t kItemBytes = 16;
constexpr size_t kEntryBytes = 24;
constexpr size_t kStringBytes = 40;

// Lua keeps one copy of each short string. This knows those that it has seen lately.
class ShortStrings {
 public:
  bool Repeats(std::string_view text) {
    constexpr size_t kLongestShared = 40;
    if (text.size() > kLongestShared) return false;
    return std::exchange(seen_[std::hash<std::string_view>()(text) % seen_.size()], text) == text;
  }

 private:
  std::array<std::string_view, 1024> seen_;
};

// It stops once it is past `most`.
size_t UnpackedBytes(lua_State* L, std::string_view packed, size_t most) {
  using enum codec::Token::Type;
  size_t bytes = 0;
  ShortStrings strings;
  for (codec::PackedReader reader(packed); !reader.rest().empty() && bytes <= most;) {
    luad_poll(L);
    const codec::Token token = reader.Next();
    const auto size = static_cast<size_t>(token.value);
    if (token.type == kArray) bytes += kTableBytes + kItemBytes * size;
    if (token.type == kMap) bytes += kTableBytes + kEntryBytes * std::bit_ceil(size);
    const bool is_string = token.type == kText || token.type == kBytes;
    if (is_string && !strings.Repeats(token.string())) bytes += kStringBytes + size;
  }
  return bytes;
}

}  // namespace

bool HasRoomToUnpack(lua_State* L, std::string_view packed, Room room) {
  // No more than a call or a wait takes anyway.
  constexpr size_t kAlwaysFitsBytes = 128;
  if (packed.size() <= kAlwaysFitsBytes && !room.crowded) return true;
  Instance& instance = Instance::Current(L);
  const Budget& budget = *instance.script().budget();
  const size_t usable = budget.limit() - budget.limit() / 8;
  const size_t most_bytes = std::min(room.most_bytes, usable);
  const auto fits = [&](size_t bytes) {
    return bytes <= most_bytes && budget.used() + bytes <= usable + room.freed_bytes;
  };
  if (fits(packed.size() * (kTableBytes + kItemBytes + kEntryBytes))) return true;

  const size_t bytes = UnpackedBytes(L, packed, most_bytes);
  // A script that is nearly full must still be able to take the call that empties it.
  if (!room.crowded && bytes <= std::min(most_bytes, budget.limit() / 64)) return true;
  if (fits(bytes)) return true;
  const Instant start = Now();
  if (bytes > most_bytes || (room.crowded && start < instance.full_until)) return false;
  instance.Collect(L, Instance::Purpose::kRoom);
  // Or else a flood of calls would leave the script no time to finish those that it has.
  constexpr int kRestsPerCollection = 4;
  if (!fits(bytes)) instance.full_until = Now() + kRestsPerCollection * (Now() - start);
  return fits(bytes);
}

}  // namespace luad
