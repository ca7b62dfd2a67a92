// Run: a script's events as a stream.

#include "server/handlers/streaming.h"

namespace luad::server {
namespace {

class RunHandler final : public HandlerOf<v1::ScriptRequest, StreamingHandler<v1::RunResponse>> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::ScriptRequest& request) override {
    absl::Status started = Start(request, host().limits.defaults);
    if (started.ok()) SendStarted();
    return started;
  }

  Flow OnEmit(std::string_view packed_value) override {
    return Add(Emitted{std::string(packed_value)}, !form().SurelyFits(packed_value));
  }

 private:
  void Send(Emitted emitted) override {
    const size_t bytes = emitted.packed_value.size();
    form().Convert(call(), bytes,
                   [this, emitted = std::move(emitted)]() mutable { Write(std::move(emitted)); });
  }

  void Write(Emitted emitted) {
    Scratch<v1::RunResponse> message;
    auto failure = form().WriteEmitted(std::move(emitted), *message->mutable_emitted());
    if (!failure) return call().Write(*message);
    script().Stop(*failure);
    if (!emit_failure_) emit_failure_ = std::move(failure);
    call().Post([this] { OnWritten(); });
  }

  void Send(Outcome outcome) override {
    // The script may have ended before it could be stopped.
    if (!outcome.failure) outcome.failure = std::move(emit_failure_);
    StreamingHandler::Send(std::move(outcome));
  }

  std::optional<Failure> emit_failure_;  // The network thread's own.
};

}  // namespace

Route RunRoute(const Host* host) {
  return MakeRoute<RunHandler>("luad.v1.Luad.Run", Role::kRun, host);
}

}  // namespace luad::server
