#include "server/handlers/messages.h"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "absl/time/time.h"
#include "common/utf8.h"

namespace luad::server {
namespace {

absl::Status AboveCeiling(std::string_view limit, std::string_view asked,
                          std::string_view ceiling) {
  return absl::InvalidArgumentError(fmt::format(
      "limits.{0}: {1} is above this daemon's ceiling of {2} (--max-{0})", limit, asked, ceiling));
}

absl::Status ReadTimeLimit(const google::protobuf::Duration& asked, std::string_view name,
                           Duration ceiling, Duration& limit) {
  const std::string field = fmt::format("limits.{}", name);
  const absl::StatusOr<Duration> time = ReadDuration(asked, field);
  if (!time.ok()) return time.status();
  if (*time == Duration::zero()) return absl::InvalidArgumentError(field + " must be above zero");
  if (*time > ceiling) return AboveCeiling(name, FormatDuration(*time), FormatDuration(ceiling));
  limit = *time;
  return absl::OkStatus();
}

absl::Status ReadLimits(const v1::Limits& asked, const ScriptLimits& ceilings,
                        ScriptLimits& limits) {
  absl::Status status;
  if (asked.has_cpu()) status.Update(ReadTimeLimit(asked.cpu(), "cpu", ceilings.cpu, limits.cpu));
  if (asked.has_timeout()) {
    status.Update(ReadTimeLimit(asked.timeout(), "timeout", ceilings.timeout, limits.timeout));
  }
  if (asked.memory() > ceilings.memory_bytes) {
    status.Update(
        AboveCeiling("memory", FormatBytes(asked.memory()), FormatBytes(ceilings.memory_bytes)));
  }
  if (asked.memory() > 0) limits.memory_bytes = asked.memory();
  return status;
}

template <typename Message>
absl::Status TakeSource(Message& message, std::string& source) {
  if (message.source_bytes().empty()) {
    source = std::move(*message.mutable_source());
  } else if (message.source().empty()) {
    source = std::move(*message.mutable_source_bytes());
  } else {
    return absl::InvalidArgumentError("set `source` or `source_bytes`, not both");
  }
  return absl::OkStatus();
}

// The fields that every kind of script has.
template <typename Request>
absl::Status TakeSettings(Request& request, const ScriptLimits& defaults,
                          const ScriptLimits& ceilings, ScriptSpec& spec) {
  spec.limits = defaults;
  spec.isolated = request.isolated();
  absl::Status status = ReadLimits(request.limits(), ceilings, spec.limits);
  for (v1::Module& given : *request.mutable_modules()) {
    spec.modules.push_back({.name = given.name(), .file = given.file(), .source = {}});
    status.Update(TakeSource(given, spec.modules.back().source));
  }
  return status;
}

template <typename Request>
absl::StatusOr<ScriptSpec> TakeScript(Request& request, const std::string& name,
                                      const ScriptLimits& defaults, const ScriptLimits& ceilings) {
  ScriptSpec spec;
  if (!name.empty()) spec.name = name;
  absl::Status status = TakeSettings(request, defaults, ceilings, spec);
  status.Update(TakeSource(request, spec.source));
  status.Update(PackArguments(request));
  if (!status.ok()) return status;
  spec.packed_args = std::move(*request.mutable_packed_args());
  return spec;
}

template <typename Message>
void WriteSeconds(Duration time, Message& message) {
  constexpr std::chrono::seconds kSecond(1);
  message.set_seconds(time / kSecond);
  message.set_nanos(static_cast<int32_t>((time % kSecond).count()));
}

}  // namespace

absl::StatusOr<Duration> ReadDuration(const google::protobuf::Duration& time,
                                      std::string_view field) {
  if (time.seconds() < 0 || time.nanos() < 0) {
    return absl::InvalidArgumentError(fmt::format("{} cannot be negative", field));
  }
  // Abseil saturates where std::chrono would overflow.
  return absl::ToChronoNanoseconds(absl::Seconds(time.seconds()) + absl::Nanoseconds(time.nanos()));
}

absl::StatusOr<ScriptSpec> ReadScript(v1::ScriptRequest& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings) {
  return TakeScript(request, request.name(), defaults, ceilings);
}

absl::StatusOr<ScriptSpec> ReadScript(v1::DeployRequest& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings) {
  return TakeScript(request, request.file().empty() ? request.name() : request.file(), defaults,
                    ceilings);
}

absl::StatusOr<ScriptSpec> ReadScript(v1::ReplRequest::Start& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings) {
  ScriptSpec spec;
  spec.name = "repl";
  if (absl::Status read = TakeSettings(request, defaults, ceilings, spec); !read.ok()) return read;
  return spec;
}

Failure FailureFor(Abort why) {
  switch (why) {
    case Abort::kDeadline:
      return {ErrorKind::kTimeout, "the call's deadline passed"};
    case Abort::kDisconnect:
      return {ErrorKind::kCancelled, "the client cancelled the call or went away"};
    case Abort::kShutdown:
      break;
  }
  return {ErrorKind::kInterrupted, kShuttingDown};
}

absl::Status StatusFor(Abort why) {
  return {why == Abort::kShutdown ? absl::StatusCode::kUnavailable : absl::StatusCode::kCancelled,
          FailureFor(why).message};
}

void WriteText(std::string bytes, std::string& text, std::string& twin) {
  if (IsUtf8(bytes)) {
    text = std::move(bytes);
  } else {
    text = ToUtf8(bytes);
    twin = std::move(bytes);
  }
}

void WriteDuration(Duration time, google::protobuf::Duration& message) {
  WriteSeconds(time, message);
}

void WriteTime(WallClock::time_point time, google::protobuf::Timestamp& message) {
  WriteSeconds(time.time_since_epoch(), message);
}

void WriteLog(LogLine line, v1::Log& log) {
  log.set_level(std::string(LogLevelName(line.level)));
  WriteText(std::move(line.text), *log.mutable_text(), *log.mutable_text_bytes());
}

void WriteProgress(Progress progress, v1::RunResponse::Progress& message) {
  message.set_done(progress.done);
  message.set_total(progress.total);
}

void WriteUsage(const Usage& usage, v1::Usage& message) {
  WriteDuration(usage.cpu, *message.mutable_cpu());
  WriteDuration(usage.elapsed, *message.mutable_elapsed());
  message.set_peak_memory(usage.peak_memory_bytes);
}

void WriteInfo(const ScriptInfo& info, v1::ScriptInfo& message) {
  message.set_id(info.place.id);
  message.set_kind(std::string(info.kind));
  message.set_name(ToUtf8(info.name));
  message.set_state(std::string(info.state));
  WriteTime(info.place.started, *message.mutable_started());
  WriteUsage(info.usage, *message.mutable_usage());
  message.set_memory(info.memory_bytes);
  message.set_workers(static_cast<uint32_t>(info.workers));
  if (info.progress) WriteProgress(*info.progress, *message.mutable_progress());
  message.set_version(info.version);
}

void WriteDraining(const std::vector<Draining>& versions,
                   google::protobuf::RepeatedPtrField<v1::Draining>& messages) {
  for (const Draining& version : versions) {
    v1::Draining& message = *messages.Add();
    message.set_id(version.id);
    message.set_version(version.version);
    message.set_calls_in_flight(version.calls);
  }
}

void WriteError(Failure failure, bool packed, size_t room_bytes, v1::Error& error) {
  error.set_kind(std::string(ErrorKindName(failure.kind)));
  WriteText(std::move(failure.message), *error.mutable_message(), *error.mutable_message_bytes());
  error.set_traceback(ToUtf8(failure.traceback));
  if (failure.packed_value.empty()) return;
  if (packed ||
      !PackedToPlain(failure.packed_value, "error", room_bytes, *error.mutable_value()).ok()) {
    error.clear_value();
    error.set_packed_value(std::move(failure.packed_value));
  }
}

}  // namespace luad::server
