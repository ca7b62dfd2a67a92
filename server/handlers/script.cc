#include "server/handlers/script.h"

#include <fmt/core.h>

#include "server/log.h"

namespace luad::server {
namespace {

Failure FailureFor(Abort why) {
  switch (why) {
    case Abort::kDeadline:
      return {ErrorKind::kTimeout, "the call's deadline passed"};
    case Abort::kDisconnect:
      return {ErrorKind::kCancelled, "the client cancelled the call or went away"};
    case Abort::kShutdown:
      break;
  }
  return {ErrorKind::kInterrupted, "the daemon is shutting down"};
}

}  // namespace

absl::Status ScriptHandler::OnRequest(v1::ScriptRequest& request) {
  packed_ = request.packed() || !request.packed_args().empty();
  ScriptLimits defaults = limits().defaults;
  AdjustDefaults(defaults);
  absl::StatusOr<ScriptSpec> spec = ReadScript(request, defaults, limits().ceilings);
  if (!spec.ok()) return spec.status();
  spec->compile_only = CompileOnly();

  auto script = host_.runtime.Start(*std::move(spec), shared_from_this());
  if (!script.ok()) return script.status();
  script_ = *std::move(script);
  return absl::OkStatus();
}

void ScriptHandler::OnAbort(Abort why) {
  Failure failure = FailureFor(why);
  Log(LogLevel::kDebug, fmt::format("stopping script {}: {}: {}", script_->id(),
                                    ErrorKindName(failure.kind), failure.message));
  script_->Stop(std::move(failure));
}

bool ScriptHandler::SurelyFits(std::string_view packed_value) const {
  if (packed_) return true;
  if (packed_value.size() > kInlineBytes) return false;
  Scratch<v1::Emitted> trial;
  return !WriteEmitted(std::string(packed_value), *trial);
}

std::optional<Failure> ScriptHandler::WriteEmitted(std::string packed_value,
                                                   v1::Emitted& emitted) const {
  if (packed_) {
    emitted.set_packed_value(std::move(packed_value));
    return std::nullopt;
  }
  return AsFailure(PackedToPlain(packed_value, "emitted value",
                                 limits().message_bytes - kReplyOverheadBytes,
                                 *emitted.mutable_value()));
}

std::optional<Failure> ScriptHandler::AsFailure(const absl::Status& conversion) {
  if (conversion.ok()) return std::nullopt;
  return Failure{ErrorKind::kValue, std::string(conversion.message())};
}

}  // namespace luad::server
