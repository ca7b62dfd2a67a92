#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "server/events/backlog.h"
#include "server/handlers/script.h"

namespace luad::server {

// Streams a script's events: its thread fills a backlog, and the network thread empties that at the
// client's pace. `Response` is RunResponse or ReplResponse.
template <typename Response>
class StreamingHandler : public ScriptHandler {
 public:
  using ScriptHandler::ScriptHandler;

  Flow OnOutput(std::string_view bytes) override {
    return Queue([&] { backlog_.AddOutput(bytes); });
  }

  Flow OnLog(LogLevel level, std::string_view text) override {
    return Add(LogLine{level, std::string(text)});
  }

  Flow OnEmit(std::string_view packed_value) override {
    return Add(Emitted{std::string(packed_value)});
  }

  void OnProgress(double done, double total) override {
    Queue([&] { backlog_.AddProgress({done, total}); });
  }

  void OnFinish(Outcome outcome) override { Add(std::move(outcome)); }

  void OnWritten() override {
    // Each report replaces the last, so a loop of them would always have exactly one to send.
    if (std::exchange(sent_progress_, false) && OnlyProgressWaits()) {
      return call().After(std::chrono::milliseconds(1), [this] { OnWritten(); });
    }
    std::unique_lock lock(mutex_);
    std::optional<Backlog::Event> event = backlog_.Take();
    sending_ = event.has_value();
    // A value that is checked as it is sent may be sent aside, and its script must wait for that.
    const bool unchecked =
        event && std::holds_alternative<Emitted>(*event) && form().IsSlow(Payload(*event).size());
    const bool resume = backlog_.empty() && !unchecked && std::exchange(paused_, false);
    if (!backlog_.empty()) call().ExpectMore();
    Recount();
    ending_ |= event && std::holds_alternative<Outcome>(*event);
    lock.unlock();

    if (event) std::visit([this](auto& kind) { this->Send(std::move(kind)); }, *event);
    if (resume) script().ResumeOutput();
  }

 protected:
  // Opens the stream, once the script is known.
  void SendStarted() {
    Response message;
    message.mutable_started()->set_id(script().id());
    call().Write(message);
  }

  // For any thread. With `pause`, the script is set aside until the event has been sent.
  Flow Add(Backlog::Event event, bool pause = false) {
    return Queue([&] {
      backlog_.Add(std::move(event));
      paused_ |= pause;
    });
  }

  // Each of these must write one message, end the call, or post OnWritten.
  virtual void Send(Emitted emitted) {
    const size_t bytes = emitted.packed_value.size();
    SendEvent(std::move(emitted), bytes);
  }
  virtual void Send(Answer&& /*answer*/) {}
  virtual void Send(Outcome outcome) {
    const size_t bytes = ResultBytes(outcome);
    form().template Finish<Response>(
        call(), bytes, [this, outcome = std::move(outcome)](Response& message) mutable {
          form().WriteOutcome(std::move(outcome), *message.mutable_finished());
        });
  }

 private:
  void Send(Output output) { SendEvent(std::move(output)); }
  void Send(LogLine line) { SendEvent(std::move(line)); }
  void Send(Progress progress) {
    sent_progress_ = true;
    SendEvent(progress);
  }

  template <typename Kind>
  void SendEvent(Kind event, size_t value_bytes = 0) {
    form().template Write<Response>(call(), value_bytes,
                                    [this, event = std::move(event)](Response& message) mutable {
                                      form().WriteEvent(std::move(event), message);
                                    });
  }

  bool OnlyProgressWaits() {
    const std::lock_guard lock(mutex_);
    return backlog_.only_progress();
  }

  // Needs the lock.
  void Recount() {
    if (ending_) return;
    const size_t bytes = backlog_.bytes();
    const size_t before = std::exchange(charged_bytes_, bytes);
    bytes > before ? call().Charge(bytes - before) : call().Refund(before - bytes);
  }

  template <typename Change>
  Flow Queue(const Change& change) {
    std::unique_lock lock(mutex_);
    change();
    Recount();
    paused_ |= backlog_.bytes() >= kBacklogBytes;
    const Flow flow = paused_ ? Flow::kPause : Flow::kContinue;
    const bool idle = !std::exchange(sending_, true);
    lock.unlock();

    if (idle) call().Post([this] { OnWritten(); });
    return flow;
  }

  bool sent_progress_ = false;  // The network thread's own.
  std::mutex mutex_;
  Backlog backlog_;
  size_t charged_bytes_ = 0;
  bool ending_ = false;  // The outcome has been taken, so the call may be gone.
  // OnWritten is on its way, at first for `started`. It stays set once the call has ended.
  bool sending_ = true;
  bool paused_ = false;  // The script is resumed when the backlog is empty.
};

}  // namespace luad::server
