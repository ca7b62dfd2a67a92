// Why a value cannot cross, and where in it the cause lies.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <variant>

#include "luad/limits.h"

namespace luad::codec {

// A table's key.
using Key = std::variant<bool, int64_t, double, std::string_view>;

// Text that needs no destructor. What does not fit is dropped.
template <size_t kCapacity>
class ShortText {
 public:
  void Assign(std::initializer_list<std::string_view> parts) {
    size_ = 0;
    Append(parts);
  }
  void Append(std::initializer_list<std::string_view> parts) {
    for (const std::string_view part : parts) size_ += part.copy(&bytes_[size_], kCapacity - size_);
  }
  [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, kCapacity + 1> bytes_;
  size_t size_;  // Set by Assign, so that text which is never used costs nothing.
};

// A key as a Lua literal, shortened, and valid UTF-8 on one line whatever its bytes.
using KeyText = ShortText<64>;
KeyText DescribeKey(const Key& key);

// The path is gathered while a failed walk returns, so one that succeeds pays nothing for it.
// A Fault needs no destructor and never raises. Its mutators return false, for `return Fail(...)`.
class Fault {
 public:
  // The cause is the parts, joined.
  bool Fail(std::initializer_list<std::string_view> parts);
  bool FailTooDeep(const ValueLimits& limits);
  // This one has no path: the place where the bytes ran out is not to blame.
  bool FailTooLarge(const ValueLimits& limits);

  // Puts `key` in front of the path.
  bool Under(const Key& key);
  // Says that the root is a list, in whose item `position` (from 1) the path starts.
  bool InList(size_t position);
  // Says that the root is a list, which is at fault as a whole: "arguments: ...".
  bool AboutList();

  [[nodiscard]] bool is_limit() const { return kind_ != Kind::kInvalid; }
  [[nodiscard]] std::string_view cause() const { return cause_.view(); }

  // "value.items[3]: a function cannot be sent". The view lasts as long as the Fault.
  std::string_view Message(std::string_view root);

 private:
  enum class Kind : uint8_t { kInvalid, kTooDeep, kTooLarge };
  // How many steps are shown at each end of a long path.
  static constexpr size_t kEndSteps = 5;

  using StepText = ShortText<72>;

  StepText& Step(size_t from_inside);

  Kind kind_ = Kind::kInvalid;
  bool about_list_ = false;
  size_t step_count_ = 0;
  size_t position_ = 0;
  std::array<StepText, 2 * kEndSteps> steps_;
  ShortText<160> cause_;
  ShortText<1024> message_;
};

}  // namespace luad::codec
