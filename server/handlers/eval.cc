// Eval and Check: one reply when the script has ended.

#include "server/handlers/script.h"

namespace luad::server {
namespace {

class EvalHandler : public HandlerOf<v1::ScriptRequest, ScriptHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::ScriptRequest& request) override {
    ScriptLimits defaults = host().limits.defaults;
    defaults.timeout = host().limits.default_eval_timeout;
    return Start(request, defaults, CompileOnly());
  }

  Flow OnOutput(std::string_view bytes) override {
    transcript_.AddOutput(bytes);
    ChargeTranscript();
    return Flow::kContinue;
  }

  Flow OnLog(LogLevel level, std::string_view text) override {
    transcript_.AddLog(level, text);
    ChargeTranscript();
    return Flow::kContinue;
  }

  Flow OnEmit(std::string_view packed_value) override {
    const bool kept = transcript_.AddEmitted(packed_value);
    ChargeTranscript();
    if (!kept || form().SurelyFits(packed_value)) return Flow::kContinue;
    call().Post([this, emitted = Emitted{std::string(packed_value)}]() mutable {
      const size_t bytes = emitted.packed_value.size();
      form().Convert(call(), bytes, [this, emitted = std::move(emitted)]() mutable {
        Scratch<v1::Emitted> trial;
        auto failure = form().WriteEmitted(std::move(emitted), *trial);
        if (failure) script().Stop(*std::move(failure));
        script().ResumeOutput();
      });
    });
    return Flow::kPause;
  }

  void OnProgress(double /*done*/, double /*total*/) override {}

  void OnFinish(Outcome outcome) override {
    call().Post([this, outcome = std::move(outcome)]() mutable { Reply(std::move(outcome)); });
  }

 protected:
  [[nodiscard]] virtual bool CompileOnly() const { return false; }

  virtual void Reply(Outcome outcome) {
    size_t bytes = ResultBytes(outcome);
    for (const Written& event : transcript_.events()) {
      if (std::holds_alternative<Emitted>(event)) bytes += Payload(event).size();
    }
    form().Finish<v1::EvalResponse>(call(), bytes,
                                    [this, outcome = std::move(outcome)](auto& reply) mutable {
                                      WriteReply(std::move(outcome), reply);
                                    });
  }

 private:
  void ChargeTranscript() {
    const size_t bytes = transcript_.held_bytes();
    if (bytes > charged_bytes_) call().Charge(bytes - std::exchange(charged_bytes_, bytes));
  }

  // The script has ended, so nothing else uses the transcript.
  void WriteReply(Outcome outcome, v1::EvalResponse& reply) {
    WriteTranscript(transcript_, reply);
    for (Written& event : transcript_.events()) {
      auto* emitted = std::get_if<Emitted>(&event);
      if (emitted == nullptr) continue;
      if (auto failure = form().WriteEmitted(std::move(*emitted), *reply.add_emitted())) {
        reply.mutable_emitted()->RemoveLast();
        if (!outcome.failure) outcome.failure = std::move(failure);
      }
    }
    form().WriteOutcome(std::move(outcome), reply);
  }

  Transcript transcript_{host().limits.output_bytes};
  size_t charged_bytes_ = 0;
};

class CheckHandler final : public EvalHandler {
 public:
  using EvalHandler::EvalHandler;

 private:
  [[nodiscard]] bool CompileOnly() const override { return true; }

  void Reply(Outcome outcome) override {
    v1::CheckResponse reply;
    if (outcome.failure) form().WriteFailure(*std::move(outcome.failure), reply);
    call().Reply(reply);
  }
};

}  // namespace

Route EvalRoute(const Host* host) {
  return MakeRoute<EvalHandler>("luad.v1.Luad.Eval", Role::kRun, host);
}

Route CheckRoute(const Host* host) {
  return MakeRoute<CheckHandler>("luad.v1.Luad.Check", Role::kRun, host);
}

}  // namespace luad::server
