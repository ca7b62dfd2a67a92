#include "client/call_check.h"

#include <algorithm>

#include "common/utf8.h"

namespace luad::client {
namespace {

// A tag and a length for the call, and a tag and a number for its id.
constexpr size_t kFramingBytes = 1 + 5 + 1 + 10;

// Protobuf parses 100 levels of messages, and an object takes three. The daemon's limit is lower.
constexpr int kReadableDepth = 32;

bool IsReadable(const google::protobuf::Value& value, int depth) {
  if (!value.has_list_value() && !value.has_struct_value()) return IsUtf8(value.string_value());
  if (depth == kReadableDepth) return false;
  return std::ranges::all_of(value.list_value().values(),
                             [&](const auto& item) { return IsReadable(item, depth + 1); }) &&
         std::ranges::all_of(value.struct_value().fields(), [&](const auto& field) {
           return IsUtf8(field.first) && IsReadable(field.second, depth + 1);
         });
}

}  // namespace

size_t BytesInMessage(const v1::CallRequest& call) { return call.ByteSizeLong() + kFramingBytes; }

absl::Status CheckReadable(const v1::CallRequest& call) {
  if (!IsUtf8(call.service()) || !IsUtf8(call.function())) {
    return absl::InvalidArgumentError("the name of the service or function is not valid UTF-8");
  }
  for (const google::protobuf::Value& argument : call.args()) {
    if (IsReadable(argument, 0)) continue;
    return absl::InvalidArgumentError(
        "an argument is nested too deeply or is not valid UTF-8; use the packed form");
  }
  return absl::OkStatus();
}

}  // namespace luad::client
