#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "server/events/transcript.h"
#include "server/handlers/messages.h"
#include "server/limits.h"

namespace luad::server {

// Writes a script's values into replies, in the form that the client asked for. The templates serve
// every message that has fields with the usual names.
class Form {
 public:
  Form(bool packed, const RpcLimits& limits)
      : packed_(packed), room_bytes_(limits.message_bytes - kReplyOverheadBytes) {}

  [[nodiscard]] bool packed() const { return packed_; }

  // Whether values that take this many bytes when packed would hold up the network thread.
  [[nodiscard]] bool IsSlow(size_t value_bytes) const {
    return value_bytes > (packed_ ? kNetworkCopyBytes : kNetworkInlineBytes);
  }

  // Runs `work`, which handles such values, at once or with Call::RunAside.
  template <typename Work>
  void Convert(Call& call, size_t value_bytes, Work work) const {
    IsSlow(value_bytes) ? call.RunAside(std::move(work)) : work();
  }

  // As Call::Write and Call::Reply, for a message that has such values. `fill(message)` may run
  // later on another thread, so it must own whatever could change.
  template <typename Message, typename Fill>
  void Write(Call& call, size_t value_bytes, Fill fill) const {
    Send<Message>(call, value_bytes, std::move(fill), false);
  }

  template <typename Message, typename Fill>
  void Finish(Call& call, size_t value_bytes, Fill fill) const {
    Send<Message>(call, value_bytes, std::move(fill), true);
  }

  // Whether an emitted value is known to fit. If not, the script should be paused until the network
  // thread has tried WriteEmitted, so that it fails where it stands.
  [[nodiscard]] bool SurelyFits(std::string_view packed_value) const;

  // If the plain form cannot hold the value, this writes the packed one and says why.
  std::optional<Failure> WriteEmitted(Emitted emitted, v1::Emitted& message) const;

  template <typename Reply>
  void WriteEvent(Output output, Reply& reply) const {
    WriteOutput(std::move(output), *reply.mutable_output());
  }

  template <typename Reply>
  void WriteEvent(LogLine line, Reply& reply) const {
    WriteLog(std::move(line), *reply.mutable_log());
  }

  template <typename Reply>
  void WriteEvent(Emitted emitted, Reply& reply) const {
    WriteEmitted(std::move(emitted), *reply.mutable_emitted());
  }

  template <typename Reply>
  void WriteEvent(Progress progress, Reply& reply) const {
    WriteProgress(progress, *reply.mutable_progress());
  }

  // Fills `results` or `error` from an Outcome or an Answer, which it moves from. Results that do
  // not fit become an error.
  template <typename Ending, typename Reply>
  void WriteResults(Ending& ending, Reply& reply) const {
    if (!ending.failure && packed_) {
      *reply.mutable_packed_results() = std::move(ending.packed_results);
      return;
    }
    const size_t room_bytes = room_bytes_ - reply.ByteSizeLong();
    if (!ending.failure) {
      ending.failure = AsFailure(
          PackedToPlain(ending.packed_results, "result", room_bytes, *reply.mutable_results()));
    }
    if (ending.failure) {
      WriteError(*std::move(ending.failure), packed_, room_bytes, *reply.mutable_error());
    }
  }

  template <typename Reply>
  void WriteOutcome(Outcome outcome, Reply& reply) const {
    WriteResults(outcome, reply);
    WriteUsage(outcome.usage, *reply.mutable_usage());
  }

  template <typename Reply>
  void WriteFailure(Failure failure, Reply& reply) const {
    const size_t room_bytes = room_bytes_ - reply.ByteSizeLong();
    WriteError(std::move(failure), packed_, room_bytes, *reply.mutable_error());
  }

 private:
  template <typename Message, typename Fill>
  void Send(Call& call, size_t value_bytes, Fill fill, bool last) const {
    if (!IsSlow(value_bytes)) {
      Scratch<Message> message;
      fill(*message);
      return last ? call.Reply(*message) : call.Write(*message);
    }
    call.SendAside(
        value_bytes,
        [fill = std::move(fill)](google::protobuf::Arena& arena) mutable -> const Message& {
          Message& message = *Message::default_instance().New(&arena);
          fill(message);
          return message;
        },
        last);
  }

  static std::optional<Failure> AsFailure(const absl::Status& conversion);
  void WriteOutput(Output output, v1::RunResponse::Output& message) const;

  bool packed_;
  size_t room_bytes_;
};

// Moves a transcript's output and log lines into a reply.
template <typename Reply>
void WriteTranscript(Transcript& transcript, Reply& reply) {
  std::string bytes;
  for (Written& event : transcript.events()) {
    if (const auto* output = std::get_if<Output>(&event)) bytes += output->bytes;
    if (auto* line = std::get_if<LogLine>(&event)) WriteLog(std::move(*line), *reply.add_logs());
  }
  if (!bytes.empty()) {
    WriteText(std::move(bytes), *reply.mutable_output(), *reply.mutable_output_bytes());
  }
  reply.set_dropped_bytes(transcript.dropped_bytes());
}

}  // namespace luad::server
