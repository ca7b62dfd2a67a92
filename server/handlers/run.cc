// Run: the script's thread fills a backlog, and the network thread empties it at the client's pace.

#include <mutex>

#include "server/handlers/backlog.h"
#include "server/handlers/script.h"

namespace luad::server {
namespace {

class RunHandler final : public ScriptHandler {
 public:
  using ScriptHandler::ScriptHandler;

  absl::Status OnRequest(v1::ScriptRequest& request) override {
    if (absl::Status started = ScriptHandler::OnRequest(request); !started.ok()) return started;
    v1::RunResponse message;
    message.mutable_started()->set_id(script().id());
    call().Write(message);
    return absl::OkStatus();
  }

  Flow OnOutput(std::string_view bytes) override {
    return Queue([&] { backlog_.AddOutput(bytes); });
  }

  Flow OnLog(LogLevel level, std::string_view text) override {
    return Queue([&] { backlog_.Add(Backlog::LogLine{level, std::string(text)}); });
  }

  Flow OnEmit(std::string_view packed_value) override {
    const bool fits = SurelyFits(packed_value);
    Backlog::Emitted event{std::string(packed_value)};
    return Queue([&] {
      backlog_.Add(std::move(event));
      paused_ |= !fits;
    });
  }

  void OnProgress(double done, double total) override {
    Queue([&] { backlog_.AddProgress({done, total}); });
  }

  void OnFinish(Outcome outcome) override {
    Queue([&] { backlog_.Add(std::move(outcome)); });
  }

  void OnWritten() override {
    std::unique_lock lock(mutex_);
    std::optional<Backlog::Event> event = backlog_.Take();
    sending_ = event.has_value();
    const bool resume = backlog_.empty() && std::exchange(paused_, false);
    lock.unlock();

    if (event) std::visit([this](auto& kind) { Send(std::move(kind)); }, *event);
    if (resume) script().ResumeOutput();
  }

 private:
  template <typename Add>
  Flow Queue(const Add& add) {
    std::unique_lock lock(mutex_);
    add();
    paused_ |= backlog_.bytes() >= kRunBacklogBytes;
    const Flow flow = paused_ ? Flow::kPause : Flow::kContinue;
    const bool idle = !std::exchange(sending_, true);
    lock.unlock();

    if (idle) call().Post([this] { OnWritten(); });
    return flow;
  }

  void Send(Backlog::Output output) {
    v1::RunResponse message;
    v1::RunResponse::Output& piece = *message.mutable_output();
    if (packed()) {
      piece.set_text_bytes(std::move(output.bytes));
    } else {
      WriteText(std::move(output.bytes), *piece.mutable_text(), *piece.mutable_text_bytes());
    }
    call().Write(message);
  }

  void Send(Backlog::LogLine line) {
    Scratch<v1::RunResponse> message;
    WriteLog(line.level, std::move(line.text), *message->mutable_log());
    call().Write(*message);
  }

  void Send(Backlog::Emitted emitted) {
    Scratch<v1::RunResponse> message;
    auto failure = WriteEmitted(std::move(emitted.packed_value), *message->mutable_emitted());
    if (!failure) return call().Write(*message);
    script().Stop(*failure);
    if (!emit_failure_) emit_failure_ = std::move(failure);
    call().Post([this] { OnWritten(); });
  }

  void Send(Backlog::Progress progress) {
    v1::RunResponse message;
    message.mutable_progress()->set_done(progress.done);
    message.mutable_progress()->set_total(progress.total);
    call().Write(message);
  }

  void Send(Outcome outcome) {
    // The script may have ended before it could be stopped.
    if (!outcome.failure) outcome.failure = std::move(emit_failure_);
    Scratch<v1::RunResponse> message;
    WriteOutcome(std::move(outcome), *message->mutable_finished());
    call().Reply(*message);
  }

  std::mutex mutex_;
  Backlog backlog_;
  bool sending_ = true;  // OnWritten is on its way, at first for `started`.
  bool paused_ = false;  // The script is resumed when the backlog is empty.

  std::optional<Failure> emit_failure_;  // The network thread's own.
};

}  // namespace

Route RunRoute(const Host* host) {
  return MakeRoute<RunHandler>("luad.v1.Luad.Run", Access::kToken, host);
}

}  // namespace luad::server
