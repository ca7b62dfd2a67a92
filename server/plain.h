// Converts between the plain form of values (google.protobuf.Value) and the packed one.
//
// What the plain form cannot hold exactly is INVALID_ARGUMENT, with a message that names its path
// and points to the packed form. Paths start with `root` ("value.items[3]"), or for a list with
// `noun` and a position ("result 1.items[3]").

#pragma once

#include <google/protobuf/struct.pb.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace luad::server {

using PlainValue = google::protobuf::Value;
using PlainList = google::protobuf::RepeatedPtrField<PlainValue>;

// Protobuf's parsers stop at 100 nested messages, and an object takes three.
inline constexpr size_t kPlainDepth = 30;

absl::StatusOr<std::string> PlainToPacked(const PlainValue& value, std::string_view root);
absl::StatusOr<std::string> PlainToPacked(const PlainList& list, std::string_view noun);

// `packed` must come from the runtime. The plain form can be eleven times its size, so it is an
// error, found early, to need more than `room_bytes` on the wire. An error leaves the output empty.
absl::Status PackedToPlain(std::string_view packed, std::string_view root, size_t room_bytes,
                           PlainValue& value);
absl::Status PackedToPlain(std::string_view packed, std::string_view noun, size_t room_bytes,
                           PlainList& list);

}  // namespace luad::server
