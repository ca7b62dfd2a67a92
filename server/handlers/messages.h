// Translates between the API's messages and the runtime's types.

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "luad/script.h"
#include "luad/v1/luad.pb.h"
#include "server/plain.h"
#include "server/rpc/handler.h"
#include "server/state/records.h"

namespace luad::server {

// A time too long to count is kForever. An error names `field`.
absl::StatusOr<Duration> ReadDuration(const google::protobuf::Duration& time,
                                      std::string_view field);

// A request's `timeout`, or kForever if it has none.
template <typename Request>
absl::StatusOr<Duration> ReadTimeout(const Request& request) {
  if (!request.has_timeout()) return kForever;
  return ReadDuration(request.timeout(), "timeout");
}

template <typename Request>
bool WantsPacked(const Request& request) {
  return request.packed() || !request.packed_args().empty();
}

// Puts a request's plain arguments, if it has any, into its `packed_args`.
template <typename Request>
absl::Status PackArguments(Request& request) {
  if (request.args().empty()) return absl::OkStatus();
  if (!request.packed_args().empty()) {
    return absl::InvalidArgumentError("set `args` or `packed_args`, not both");
  }
  absl::StatusOr<std::string> packed = PlainToPacked(request.args(), "argument");
  if (!packed.ok()) return packed.status();
  request.set_packed_args(*std::move(packed));
  return absl::OkStatus();
}

// Lays what is asked for over `limits`. Above the daemon's `ceilings` that is INVALID_ARGUMENT, and
// above lower ones of `token` PERMISSION_DENIED. An error names `field`.
absl::Status ReadLimits(const v1::Limits& asked, std::string_view field,
                        const ScriptLimits& ceilings, const Token& token, ScriptLimits& limits);

// These move the sources and arguments out of `request`. The script is in the namespace of `who`,
// and under the ceilings of both the daemon and the token.
absl::StatusOr<ScriptSpec> ReadScript(v1::ScriptRequest& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings, const Identity& who);
absl::StatusOr<ScriptSpec> ReadScript(v1::DeployRequest& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings, const Identity& who);
absl::StatusOr<ScriptSpec> ReadScript(v1::ReplRequest::Start& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings, const Identity& who);

// What an abort means for a script or a call that it stops, and for an RPC that only waits.
Failure FailureFor(Abort why);
absl::Status StatusFor(Abort why);

// Fills a text field, and its twin if `bytes` is not UTF-8.
void WriteText(std::string bytes, std::string& text, std::string& twin);

void WriteDuration(Duration time, google::protobuf::Duration& message);
void WriteTime(WallClock::time_point time, google::protobuf::Timestamp& message);
void WriteLog(LogLine line, v1::Log& log);
void WriteProgress(Progress progress, v1::RunResponse::Progress& message);
void WriteUsage(const Usage& usage, v1::Usage& message);
void WriteInfo(const ScriptInfo& info, v1::ScriptInfo& message);
void WriteDraining(const std::vector<Draining>& versions,
                   google::protobuf::RepeatedPtrField<v1::Draining>& messages);

// The error's value is plain unless `packed` is set or it cannot be within `room_bytes`.
void WriteError(Failure failure, bool packed, size_t room_bytes, v1::Error& error);

}  // namespace luad::server
