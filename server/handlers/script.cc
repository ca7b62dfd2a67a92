#include "server/handlers/script.h"

#include <fmt/core.h>

#include "server/log.h"

namespace luad::server {

absl::Status ScriptHandler::Start(v1::ScriptRequest& request, const ScriptLimits& defaults,
                                  bool compile_only) {
  if (request.restart()) return absl::InvalidArgumentError("`restart` is for Submit only");
  ChooseForm(WantsPacked(request));
  absl::StatusOr<ScriptSpec> spec =
      ReadScript(request, defaults, host_.limits.ceilings, call().identity());
  if (!spec.ok()) return spec.status();
  spec->compile_only = compile_only;

  auto script = host_.runtime.Start(*std::move(spec), shared_from_this());
  if (!script.ok()) return script.status();
  Adopt(*std::move(script));
  return absl::OkStatus();
}

void ScriptHandler::OnAbort(Abort why) {
  Failure failure = FailureFor(why);
  LogAbout(call().identity().name_space, LogLevel::kDebug,
           fmt::format("stopping script {}: {}: {}", script_->id(), ErrorKindName(failure.kind),
                       failure.message));
  script_->Stop(std::move(failure));
}

}  // namespace luad::server
