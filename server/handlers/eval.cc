// Eval and Check: one reply when the script has ended.

#include <algorithm>
#include <vector>

#include "common/utf8.h"
#include "server/handlers/script.h"

namespace luad::server {
namespace {

class EvalHandler : public ScriptHandler {
 public:
  using ScriptHandler::ScriptHandler;

  Flow OnOutput(std::string_view bytes) override {
    const size_t room = dropped_bytes_ > 0 ? 0 : limits().output_bytes - kept_bytes_;
    const std::string_view kept = Utf8Prefix(bytes, room);
    output_ += kept;
    kept_bytes_ += kept.size();
    dropped_bytes_ += bytes.size() - kept.size();
    return Flow::kContinue;
  }

  Flow OnLog(LogLevel level, std::string_view text) override {
    if (KeepWhole(text)) logs_.emplace_back(level, text);
    return Flow::kContinue;
  }

  Flow OnEmit(std::string_view packed_value) override {
    if (!KeepWhole(packed_value)) return Flow::kContinue;
    emitted_.emplace_back(packed_value);
    if (SurelyFits(packed_value)) return Flow::kContinue;
    call().Post([this, value = emitted_.back()]() mutable {
      Scratch<v1::Emitted> trial;
      if (auto failure = WriteEmitted(std::move(value), *trial)) script().Stop(*std::move(failure));
      script().ResumeOutput();
    });
    return Flow::kPause;
  }

  void OnProgress(double /*done*/, double /*total*/) override {}

  void OnFinish(Outcome outcome) override {
    call().Post([this, outcome = std::move(outcome)]() mutable { Reply(std::move(outcome)); });
  }

 protected:
  virtual void Reply(Outcome outcome) {
    Scratch<v1::EvalResponse> reply;
    if (!output_.empty()) {
      WriteText(std::move(output_), *reply->mutable_output(), *reply->mutable_output_bytes());
    }
    for (auto& [level, text] : logs_) WriteLog(level, std::move(text), *reply->add_logs());
    for (std::string& value : emitted_) {
      if (auto failure = WriteEmitted(std::move(value), *reply->add_emitted())) {
        reply->mutable_emitted()->RemoveLast();
        if (!outcome.failure) outcome.failure = std::move(failure);
      }
    }
    reply->set_dropped_bytes(dropped_bytes_);
    WriteOutcome(std::move(outcome), *reply);
    call().Reply(*reply);
  }

 private:
  void AdjustDefaults(ScriptLimits& defaults) const override {
    defaults.timeout = limits().default_eval_timeout;
  }

  // After the first cut nothing more is kept, so that what the client gets has no gaps.
  bool KeepWhole(std::string_view item) {
    // Even an empty item takes room, here and in the reply.
    constexpr size_t kItemBytes = 8;
    const size_t size = std::max(item.size(), kItemBytes);
    const bool keep = dropped_bytes_ == 0 && size <= limits().output_bytes - kept_bytes_;
    (keep ? kept_bytes_ : dropped_bytes_) += size;
    return keep;
  }

  std::string output_;
  std::vector<std::pair<LogLevel, std::string>> logs_;
  std::vector<std::string> emitted_;
  size_t kept_bytes_ = 0;
  size_t dropped_bytes_ = 0;
};

class CheckHandler final : public EvalHandler {
 public:
  using EvalHandler::EvalHandler;

 private:
  [[nodiscard]] bool CompileOnly() const override { return true; }

  void Reply(Outcome outcome) override {
    v1::CheckResponse reply;
    if (outcome.failure) {
      WriteError(*std::move(outcome.failure), packed(), 0, *reply.mutable_error());
    }
    call().Reply(reply);
  }
};

}  // namespace

Route EvalRoute(const Host* host) {
  return MakeRoute<EvalHandler>("luad.v1.Luad.Eval", Access::kToken, host);
}

Route CheckRoute(const Host* host) {
  return MakeRoute<CheckHandler>("luad.v1.Luad.Check", Access::kToken, host);
}

}  // namespace luad::server
