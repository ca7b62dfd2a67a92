// Translates between the API's messages and the runtime's types.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "luad/script.h"
#include "luad/v1/luad.pb.h"

namespace luad::server {

// A time too long to count is kForever. An error names `field`.
absl::StatusOr<Duration> ReadDuration(const google::protobuf::Duration& time,
                                      std::string_view field);

// Moves the sources and arguments out of `request`.
absl::StatusOr<ScriptSpec> ReadScript(v1::ScriptRequest& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings);

// Fills a text field, and its twin if `bytes` is not UTF-8.
void WriteText(std::string bytes, std::string& text, std::string& twin);

void WriteLog(LogLevel level, std::string text, v1::Log& log);
void WriteUsage(const Usage& usage, v1::Usage& message);

// The error's value is plain unless `packed` is set or it cannot be within `room_bytes`.
void WriteError(Failure failure, bool packed, size_t room_bytes, v1::Error& error);

}  // namespace luad::server
