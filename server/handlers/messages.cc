#include "server/handlers/messages.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/time/time.h"
#include "common/utf8.h"
#include "server/limits.h"

namespace luad::server {
namespace {

// One field of a Limits message.
template <typename T>
struct Limit {
  std::string_view field;
  std::string_view name;
  T daemon_ceiling;
  T token_ceiling;
  std::string (*show)(T);

  absl::Status Take(T asked, T& limit) const {
    const T ceiling = std::min(daemon_ceiling, token_ceiling);
    if (asked <= ceiling) {
      limit = asked;
      return absl::OkStatus();
    }
    const auto above = [&](std::string_view whose) {
      return fmt::format("{}.{}: {} is above this {}'s ceiling of {}", field, name, show(asked),
                         whose, show(ceiling));
    };
    if (token_ceiling < daemon_ceiling) return absl::PermissionDeniedError(above("token"));
    return absl::InvalidArgumentError(fmt::format("{} (--max-{})", above("daemon"), name));
  }
};

absl::Status ReadTimeLimit(const google::protobuf::Duration& asked, const Limit<Duration>& rule,
                           Duration& limit) {
  const std::string field = fmt::format("{}.{}", rule.field, rule.name);
  const absl::StatusOr<Duration> time = ReadDuration(asked, field);
  if (!time.ok()) return time.status();
  if (*time == Duration::zero()) return absl::InvalidArgumentError(field + " must be above zero");
  return rule.Take(*time, limit);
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
                          const ScriptLimits& ceilings, const Identity& who, ScriptSpec& spec) {
  spec.name_space = who.name_space;
  spec.limits = defaults;
  LowerTo(who.token->ceilings, spec.limits);
  spec.isolated = request.isolated();
  absl::Status status = ReadLimits(request.limits(), "limits", ceilings, *who.token, spec.limits);
  for (v1::Module& given : *request.mutable_modules()) {
    spec.modules.push_back({.name = given.name(), .file = given.file(), .source = {}});
    status.Update(TakeSource(given, spec.modules.back().source));
  }
  return status;
}

template <typename Request>
absl::StatusOr<ScriptSpec> TakeScript(Request& request, const std::string& name,
                                      const ScriptLimits& defaults, const ScriptLimits& ceilings,
                                      const Identity& who) {
  ScriptSpec spec;
  if (!name.empty()) spec.name = name;
  absl::Status status = TakeSettings(request, defaults, ceilings, who, spec);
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

absl::Status ReadLimits(const v1::Limits& asked, std::string_view field,
                        const ScriptLimits& ceilings, const Token& token, ScriptLimits& limits) {
  const ScriptLimits& own = token.ceilings;
  absl::Status status;
  if (asked.has_cpu()) {
    status.Update(ReadTimeLimit(asked.cpu(), {field, "cpu", ceilings.cpu, own.cpu, FormatDuration},
                                limits.cpu));
  }
  if (asked.has_timeout()) {
    status.Update(ReadTimeLimit(asked.timeout(),
                                {field, "timeout", ceilings.timeout, own.timeout, FormatDuration},
                                limits.timeout));
  }
  if (asked.memory() > 0) {
    const Limit<size_t> rule = {field, "memory", ceilings.memory_bytes, own.memory_bytes,
                                FormatBytes};
    status.Update(rule.Take(asked.memory(), limits.memory_bytes));
  }
  return status;
}

absl::StatusOr<ScriptSpec> ReadScript(v1::ScriptRequest& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings, const Identity& who) {
  return TakeScript(request, request.name(), defaults, ceilings, who);
}

absl::StatusOr<ScriptSpec> ReadScript(v1::DeployRequest& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings, const Identity& who) {
  return TakeScript(request, request.file().empty() ? request.name() : request.file(), defaults,
                    ceilings, who);
}

absl::StatusOr<ScriptSpec> ReadScript(v1::ReplRequest::Start& request, const ScriptLimits& defaults,
                                      const ScriptLimits& ceilings, const Identity& who) {
  ScriptSpec spec;
  spec.name = "repl";
  if (absl::Status read = TakeSettings(request, defaults, ceilings, who, spec); !read.ok())
    return read;
  return spec;
}

Failure FailureFor(Abort why) {
  switch (why) {
    case Abort::kDeadline:
      return {ErrorKind::kTimeout, "the call's deadline passed"};
    case Abort::kDisconnect:
      return {ErrorKind::kCancelled, "the client cancelled the call or went away"};
    case Abort::kEvicted:
      return {ErrorKind::kCancelled, "the client's token was revoked or has expired"};
    case Abort::kOverload:
      return {ErrorKind::kCancelled, "the call was cut off at a limit of the daemon"};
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
