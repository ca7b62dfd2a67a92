// Shows what the daemon sends, to people or to programs.

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "client/console.h"
#include "client/line_answer.h"
#include "client/load_report.h"
#include "luad/v1/luad.pb.h"

namespace luad::client {

// Expects values in the packed form. An error is the Console's, or a malformed value.
class Printer {
 public:
  virtual ~Printer() = default;

  absl::Status Event(const v1::RunResponse& event);
  absl::Status Event(const v1::WatchResponse& event);
  absl::Status Event(const v1::ReplResponse& event);
  // What a service wrote while it loaded, and then its version or its error.
  absl::Status Deploy(const v1::DeployResponse& response);

  // The results of any reply that has `packed_results` and `error`, or else its failure.
  template <typename Reply>
  absl::Status Outcome(const Reply& reply) {
    Ending();
    return reply.has_error() ? Failure(reply.error()) : Results(reply.packed_results());
  }

  // Tells people when each watched event happened. Programs are always told.
  virtual void ShowTimes() {}

  // For a script that may be somebody else's. On a terminal, what it printed can then neither look
  // like one of luactl's own lines nor change any.
  virtual void MarkOutput() {}

  // `type` tells programs what the value is: "result", "emitted".
  virtual absl::Status Value(std::string_view type, std::string_view packed) = 0;
  // A string that shell scripts want bare, such as a token.
  virtual absl::Status Word(std::string_view type, std::string_view text) = 0;
  virtual absl::Status Failure(const v1::Error& error) = 0;

  virtual absl::Status Scripts(std::span<const v1::ScriptInfo> scripts) = 0;
  virtual absl::Status Services(std::span<const v1::Service> services) = 0;
  virtual absl::Status Tasks(const v1::InspectResponse& inspection) = 0;
  virtual absl::Status Undeployed(std::string_view name) = 0;
  // `state` is how the script ended, which may have been before the cancellation.
  virtual absl::Status Cancelled(std::string_view id, std::string_view state) = 0;
  virtual absl::Status TokenCreated(const v1::CreateTokenResponse& response) = 0;
  virtual absl::Status Tokens(std::span<const v1::Token> tokens) = 0;
  virtual absl::Status Revoked(std::string_view id) = 0;
  // One line of standard output for each, in few writes.
  virtual absl::Status Answers(std::span<const LineAnswer> answers) = 0;
  virtual absl::Status Measured(const LoadReport& report) = 0;

 protected:
  virtual absl::Status Started(std::string_view /*id*/) { return absl::OkStatus(); }
  virtual absl::Status Output(std::string_view bytes) = 0;
  virtual absl::Status Log(std::string_view level, std::string_view bytes) = 0;
  virtual absl::Status Progress(double done, double total) = 0;
  // `unit` is "event" or "byte".
  virtual absl::Status Dropped(uint64_t count, std::string_view unit) = 0;
  virtual absl::Status Deployed(const v1::Service& service) = 0;
  // Comes before the results or the failure.
  virtual void Ending() {}
  // These two come after them.
  virtual absl::Status Finished(const v1::RunResponse::Finished& /*finished*/) {
    return absl::OkStatus();
  }
  virtual absl::Status Answered(const v1::ReplResponse::Answer& /*answer*/) {
    return absl::OkStatus();
  }

  // The event that is being shown, if it comes from Watch.
  [[nodiscard]] const v1::WatchResponse* watched() const { return watched_; }

 private:
  template <typename Response>
  absl::Status ScriptEvent(const Response& event);
  absl::Status Results(std::string_view packed_list);

  const v1::WatchResponse* watched_ = nullptr;
};

// Output and values on standard output; logs, progress and failures on standard error.
std::unique_ptr<Printer> MakeTextPrinter(Console& console);

// Everything on standard output, as one JSON object a line.
std::unique_ptr<Printer> MakeJsonPrinter(Console& console);

}  // namespace luad::client
