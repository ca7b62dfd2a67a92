// Reads and writes the API's field types.

#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "absl/time/time.h"
#include "luad/v1/luad.pb.h"

namespace luad::client {

// The exact bytes of a text field that has a twin.
inline std::string_view Exact(std::string_view text, std::string_view twin) {
  return twin.empty() ? text : twin;
}

inline absl::Duration FromProto(const google::protobuf::Duration& duration) {
  return absl::Seconds(duration.seconds()) + absl::Nanoseconds(duration.nanos());
}

inline absl::Time FromProto(const google::protobuf::Timestamp& time) {
  return absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos());
}

inline google::protobuf::Duration ToProto(std::chrono::nanoseconds duration) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(duration);
  google::protobuf::Duration proto;
  proto.set_seconds(seconds.count());
  proto.set_nanos(static_cast<int32_t>((duration - seconds).count()));
  return proto;
}

inline v1::Limits MakeLimits(std::optional<std::chrono::nanoseconds> cpu,
                             std::optional<uint64_t> memory_bytes,
                             std::optional<std::chrono::nanoseconds> timeout) {
  v1::Limits limits;
  if (cpu) *limits.mutable_cpu() = ToProto(*cpu);
  if (memory_bytes) limits.set_memory(*memory_bytes);
  if (timeout) *limits.mutable_timeout() = ToProto(*timeout);
  return limits;
}

// RFC 3339 in UTC, to the millisecond.
inline std::string ExactTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", FromProto(time), absl::UTCTimeZone());
}

}  // namespace luad::client
