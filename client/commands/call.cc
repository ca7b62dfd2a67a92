#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(What the function prints goes to the service's log: see luactl logs NAME.
Ctrl-C cancels the call.

Examples:
  luactl call calc add 2 3
  luactl call --timeout 2s orders place '{"item": "tea"}' @customer.json)";

class Call final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("NAME", service_, "The service's name");
    line.Operand("FUNCTION", function_, "One of those that luactl services lists");
    line.Operands("VALUE", values_, "JSON, @FILE or @- holding JSON, or a bare word as a string");
    line.Duration("--timeout", timeout_, "Time on the clock for the call, such as 500ms or 1m");
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (auto status = CheckName("service", service_); !status.ok()) return status;
    if (auto status = CheckName("function", function_); !status.ok()) return status;
    absl::StatusOr<std::string> args = PackArguments(values_, /*as_values=*/true);
    if (!args.ok()) return args.status();
    v1::CallStreamRequest request;
    v1::CallRequest& call = *request.add_calls();
    call.set_service(service_);
    call.set_function(function_);
    call.set_packed_args(*std::move(args));
    if (timeout_) *call.mutable_timeout() = ToProto(*timeout_);

    // With Call, a service that is down and a daemon that is down would both be UNAVAILABLE.
    const std::unique_ptr<CallStream> stream = context.client.OpenCallStream();
    stream->Write(request);
    stream->CloseWrites();
    for (v1::CallStreamResponse response; stream->Read(response);) {
      if (!response.answers().empty()) return Show(context, response.answers(0));
    }
    if (auto status = stream->Finish(); !status.ok()) return status;
    return absl::DataLossError("the daemon did not answer the call");
  }

 private:
  static absl::StatusOr<ExitStatus> Show(const Context& context, const v1::CallResponse& answer) {
    if (!answer.has_refusal()) {
      return Printed(context.printer.Outcome(answer), ExitStatusOfReply(answer));
    }
    const auto code = static_cast<absl::StatusCode>(answer.refusal().code());
    context.console.Notice(DescribeRefusal(code, answer.refusal().message()));
    return ExitStatusOfRefusal(code);
  }

  std::string service_;
  std::string function_;
  std::vector<std::string> values_;
  std::optional<std::chrono::nanoseconds> timeout_;
};

}  // namespace

Verb CallVerb() {
  return {"call", "Call a function of a service and print its results", kDetails, Make<Call>};
}

}  // namespace luad::client
