#include "runtime/http/engine.h"

#include <fmt/core.h>

#include "luad/script.h"

namespace luad::http {

Engine::~Engine() {
  resolver.Close();
  loop.Stop();
}

absl::Status Engine::AddRequest(const Script* script) {
  const HttpLimits& limits = commons.limits;
  const Places::Result result = requests_.Take(reinterpret_cast<uintptr_t>(script));
  if (result == Places::Result::kTaken) return absl::OkStatus();
  if (result == Places::Result::kScriptFull) {
    return absl::ResourceExhaustedError(fmt::format(
        "this script is at its limit of {} requests in flight (--max-http-requests-per-script)",
        limits.requests_per_script));
  }
  return absl::ResourceExhaustedError(limits.namespace_share.Refusal(
      fmt::format("{} requests in flight (--max-http-requests)", limits.requests)));
}

void Engine::RemoveRequest(const Script* script) {
  requests_.GiveBack(reinterpret_cast<uintptr_t>(script));
}

// The loop takes its mail in order, so it hears of the end before any request of a script that
// comes to have the same address.
void Engine::CloseAtEnd(Script& script) {
  if (const std::lock_guard lock(mutex_); !owners_.insert(&script).second) return;
  script.WhenEnded([this, owner = &script](std::optional<ErrorKind> /*failure*/) {
    loop.mailbox().PostCall([this, owner] { connections.Close(owner); });
    const std::lock_guard lock(mutex_);
    owners_.erase(owner);
  });
}

}  // namespace luad::http
