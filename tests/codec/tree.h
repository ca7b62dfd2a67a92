// A second reader of the packed form, on msgpack-cxx, to judge the codec by. It follows
// docs/values.md and shares none of the codec's code.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace luad::test {

// A value as Lua would hold it.
struct Tree {
  enum class Kind : uint8_t { kNull, kBoolean, kInteger, kFloat, kString, kArray, kMap };

  Kind kind = Kind::kNull;
  int64_t integer = 0;  // Or a boolean.
  double number = 0;
  std::string text = {};
  std::vector<Tree> keys = {};  // A map's, in the order of its items.
  std::vector<Tree> items = {};

  [[nodiscard]] bool is_table() const { return kind == Kind::kArray || kind == Kind::kMap; }
};

// Nothing if the daemon should refuse `packed`, for a fault or for nesting deeper than `depth`.
std::optional<Tree> ReadPacked(std::string_view packed, int depth);

// A text that two values share only if they are equal: it tells 1 from 1.0, 0.0 from -0.0 and []
// from {}, but not one NaN from another.
std::string Describe(const Tree& tree);

}  // namespace luad::test
