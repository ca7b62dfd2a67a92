#include <fmt/core.h>

#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(A script sends with channel.open(CHANNEL):send(value). The exit status is 1 if the
channel is closed and empty, and 3 after --timeout.

Examples:
  luactl recv --timeout 10s replies
  while reply=$(luactl recv replies); do echo "$reply"; done)";

class Recv final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("CHANNEL", channel_, "The channel's name");
    line.Duration("--timeout", timeout_, "How long to wait for a value; 0 does not wait");
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (auto status = CheckName("channel", channel_); !status.ok()) return status;
    v1::ReceiveRequest request;
    request.set_channel(channel_);
    request.set_packed(true);
    if (timeout_) *request.mutable_timeout() = ToProto(*timeout_);

    const absl::StatusOr<v1::ReceiveResponse> response = context.client.Receive(request);
    if (!response.ok()) return response.status();
    if (response->closed()) {
      context.console.Notice(fmt::format("channel '{}' is closed", channel_));
      return ExitStatus::kFailed;
    }
    return Printed(context.printer.Value("received", response->packed_value()));
  }

 private:
  std::string channel_;
  std::optional<std::chrono::nanoseconds> timeout_;
};

}  // namespace

Verb RecvVerb() {
  return {"recv", "Take the next value from a named channel and print it", kDetails, Make<Recv>};
}

}  // namespace luad::client
