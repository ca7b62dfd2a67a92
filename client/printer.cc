#include "client/printer.h"

#include "client/messages.h"
#include "client/value_format.h"

namespace luad::client {

// The events that every stream has. One that only a newer daemon knows is passed over.
template <typename Response>
absl::Status Printer::ScriptEvent(const Response& event) {
  if (event.has_output()) return Output(Exact(event.output().text(), event.output().text_bytes()));
  if (event.has_log()) {
    return Log(event.log().level(), Exact(event.log().text(), event.log().text_bytes()));
  }
  if (event.has_emitted()) return Value("emitted", event.emitted().packed_value());
  if (event.has_progress()) return Progress(event.progress().done(), event.progress().total());
  if (!event.has_finished()) return absl::OkStatus();
  if (auto status = Outcome(event.finished()); !status.ok()) return status;
  return Finished(event.finished());
}

absl::Status Printer::Event(const v1::RunResponse& event) {
  return event.has_started() ? Started(event.started().id()) : ScriptEvent(event);
}

absl::Status Printer::Event(const v1::WatchResponse& event) {
  if (event.has_dropped()) return Dropped(event.dropped().events(), "event");
  watched_ = event.has_time() ? &event : nullptr;
  absl::Status status = ScriptEvent(event);
  watched_ = nullptr;
  return status;
}

absl::Status Printer::Event(const v1::ReplResponse& event) {
  if (event.has_started()) return Started(event.started().id());
  if (!event.has_answer()) return ScriptEvent(event);
  if (!event.answer().incomplete()) {
    if (auto status = Outcome(event.answer()); !status.ok()) return status;
  }
  return Answered(event.answer());
}

absl::Status Printer::Deploy(const v1::DeployResponse& response) {
  absl::Status status;
  const std::string_view output = Exact(response.output(), response.output_bytes());
  if (!output.empty()) status = Output(output);
  for (const v1::Log& log : response.logs()) {
    status.Update(Log(log.level(), Exact(log.text(), log.text_bytes())));
  }
  if (response.dropped_bytes() > 0) status.Update(Dropped(response.dropped_bytes(), "byte"));
  status.Update(response.has_error() ? Failure(response.error()) : Deployed(response.service()));
  return status;
}

absl::Status Printer::Results(std::string_view packed_list) {
  if (packed_list.empty()) return absl::OkStatus();  // A REPL ends with none.
  const auto results = SplitList(packed_list);
  if (!results.ok()) return results.status();
  for (const std::string_view result : *results) {
    if (auto status = Value("result", result); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace luad::client
