#include "runtime/codec/fault.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "runtime/codec/text.h"

namespace luad::codec {
namespace {

// A key is cut once this much of it has been written.
constexpr size_t kShownKeyBytes = 40;

bool IsShortName(std::string_view text) {
  if (text.empty() || text.size() > kShownKeyBytes || absl::ascii_isdigit(text[0])) return false;
  return std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

// The size of the character that `text` starts with, or 0 if it is a control or not UTF-8.
size_t PrintableSize(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return absl::ascii_isprint(first) ? 1 : 0;
  for (size_t size = 2; size <= 4; ++size) {
    if (ValidUtf8Bytes(text.substr(0, size)) != size) continue;
    const bool is_control = first == 0xc2 && static_cast<uint8_t>(text[1]) < 0xa0;
    return is_control ? 0 : size;
  }
  return 0;
}

void Describe(std::string_view key, KeyText& out) {
  out.Assign({"\""});
  while (!key.empty() && out.view().size() <= kShownKeyBytes) {
    const size_t size = PrintableSize(key);
    if (size == 0) {
      out.Append({fmt::format("\\x{:02x}", static_cast<uint8_t>(key[0]))});
    } else {
      out.Append({key[0] == '"' || key[0] == '\\' ? "\\" : "", key.substr(0, size)});
    }
    key.remove_prefix(std::max<size_t>(size, 1));
  }
  out.Append({key.empty() ? "\"" : "...\""});
}

void Describe(bool key, KeyText& out) { out.Assign({key ? "true" : "false"}); }

void Describe(int64_t key, KeyText& out) { out.Assign({fmt::format_int(key).c_str()}); }

void Describe(double key, KeyText& out) {
  std::array<char, kMaxNumberBytes> digits{};
  out.Assign({{digits.data(), FormatFloat(digits.data(), key)}});
}

}  // namespace

KeyText DescribeKey(const Key& key) {
  KeyText text;
  std::visit([&text](auto value) { Describe(value, text); }, key);
  return text;
}

bool Fault::Fail(std::initializer_list<std::string_view> parts) {
  cause_.Assign(parts);
  return false;
}

bool Fault::FailTooDeep(const ValueLimits& limits) {
  kind_ = Kind::kTooDeep;
  return Fail(
      {"nested deeper than the limit of ", fmt::format_int(limits.depth).c_str(), " levels"});
}

bool Fault::FailTooLarge(const ValueLimits& limits) {
  kind_ = Kind::kTooLarge;
  return Fail({"larger than the limit of ", FormatBytes(limits.bytes)});
}

// The innermost steps keep their places, and the others take turns in the rest.
Fault::StepText& Fault::Step(size_t from_inside) {
  return steps_[from_inside < kEndSteps ? from_inside : kEndSteps + from_inside % kEndSteps];
}

bool Fault::Under(const Key& key) {
  if (kind_ == Kind::kTooLarge) return false;
  auto& step = Step(step_count_++);
  const auto* name = std::get_if<std::string_view>(&key);
  if (name != nullptr && IsShortName(*name)) {
    step.Assign({".", *name});
  } else {
    step.Assign({"[", DescribeKey(key).view(), "]"});
  }
  return false;
}

bool Fault::InList(size_t position) {
  if (kind_ == Kind::kTooLarge) return AboutList();
  position_ = position;
  return false;
}

bool Fault::AboutList() {
  about_list_ = true;
  return false;
}

std::string_view Fault::Message(std::string_view root) {
  message_.Assign({root, about_list_ ? "s" : ""});
  if (position_ > 0) message_.Append({" ", fmt::format_int(position_).c_str()});
  for (size_t left = step_count_; left > 0; --left) {
    if (left > kEndSteps && step_count_ - left == kEndSteps) {
      message_.Append({"<", fmt::format_int(left - kEndSteps).c_str(), " more>"});
      left = kEndSteps;
    }
    message_.Append({Step(left - 1).view()});
  }
  message_.Append({": ", cause_.view()});
  return message_.view();
}

}  // namespace luad::codec
