// Repl: reads on while a line runs, so that an interrupt gets through.

#include <deque>

#include "server/directory.h"
#include "server/handlers/streaming.h"

namespace luad::server {
namespace {

class ReplHandler final : public HandlerOf<v1::ReplRequest, StreamingHandler<v1::ReplResponse>>,
                          public CallObserver {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::ReplRequest& request) override {
    reading_ = false;
    if (started_ && request.has_start()) {
      return OnUnreadable(absl::InvalidArgumentError("`start` can only be the first message"));
    }
    if (!started_) {
      v1::ReplRequest::Start defaults;
      absl::Status begun = Begin(request.has_start() ? *request.mutable_start() : defaults);
      if (!begun.ok()) return begun;
    }
    if (request.has_line()) Enqueue(std::move(*request.mutable_line()));
    if (request.has_line_bytes()) Enqueue(std::move(*request.mutable_line_bytes()));
    if (request.interrupt() && running_) repl_->Interrupt();
    Advance();
    return absl::OkStatus();
  }

  // The script must end before the call does.
  absl::Status OnUnreadable(const absl::Status& why) override {
    if (!started_) return why;
    fault_ = why;
    script().Stop({ErrorKind::kCancelled, std::string(why.message())});
    DropLines();
    return absl::OkStatus();
  }

  void OnRequestsEnd() override {
    v1::ReplRequest::Start defaults;
    if (!started_) {
      if (const absl::Status begun = Begin(defaults); !begun.ok()) return call().Finish(begun);
    }
    more_lines_ = false;
    Advance();
  }

  void OnAbort(Abort why) override {
    if (!started_) return call().Finish(StatusFor(why));
    ScriptHandler::OnAbort(why);
    DropLines();
  }

  void OnAnswers(std::span<Answer> answers) override {
    for (Answer& answer : answers) Add(std::move(answer));
  }

 private:
  absl::Status Begin(v1::ReplRequest::Start& start) {
    ChooseForm(start.packed());
    auto spec =
        ReadScript(start, host().limits.defaults, host().limits.ceilings, call().identity());
    if (!spec.ok()) return spec.status();
    const auto self = std::static_pointer_cast<ReplHandler>(shared_from_this());
    auto repl = host().runtime.StartRepl(*std::move(spec), self, self);
    if (!repl.ok()) return repl.status();
    repl_ = *std::move(repl);
    started_ = true;
    Adopt(repl_->script());
    host().keeper.Post(
        [&directory = host().directory, script = repl_->script()] { directory.AddRepl(*script); });
    SendStarted();
    return absl::OkStatus();
  }

  void Enqueue(std::string line) {
    if (!more_lines_) return;
    line_bytes_ += line.size();
    call().Charge(line.size());
    lines_.push_back(std::move(line));
  }

  void DropLines() {
    lines_.clear();
    more_lines_ = false;
  }

  void Advance() {
    if (!running_ && !lines_.empty()) {
      running_ = true;
      repl_->Run(lines_.front());
      line_bytes_ -= lines_.front().size();
      call().Refund(lines_.front().size());
      lines_.pop_front();
    }
    if (!more_lines_) {
      if (!running_) repl_.reset();
    } else if (lines_.size() < kReplLines && line_bytes_ < kReplBytes &&
               !std::exchange(reading_, true)) {
      call().Read();
    }
  }

  void Send(Answer&& answer) override {
    if (!answer.refusal.ok()) {
      answer.failure = Failure{ErrorKind::kRuntime, std::string(answer.refusal.message())};
    }
    const size_t bytes = ResultBytes(answer);
    form().Write<v1::ReplResponse>(
        call(), bytes, [this, answer = std::move(answer)](auto& message) mutable {
          message.mutable_answer()->set_incomplete(answer.failure &&
                                                   answer.failure->kind == ErrorKind::kSyntax &&
                                                   answer.failure->message.ends_with("<eof>"));
          form().WriteResults(answer, *message.mutable_answer());
        });
    running_ = false;
    Advance();
  }

  void Send(Outcome outcome) override {
    repl_.reset();  // It holds this handler.
    fault_.ok() ? StreamingHandler::Send(std::move(outcome)) : call().Finish(fault_);
  }

  // All of these are the network thread's own.
  std::unique_ptr<Repl> repl_;
  std::deque<std::string> lines_;
  size_t line_bytes_ = 0;
  absl::Status fault_;  // What the call ends with, in place of `finished`.
  bool started_ = false;
  bool reading_ = true;
  bool more_lines_ = true;
  bool running_ = false;  // A line's answer has yet to be sent.
};

}  // namespace

Route ReplRoute(const Host* host) {
  return MakeRoute<ReplHandler>("luad.v1.Luad.Repl", Role::kRun, host);
}

}  // namespace luad::server
