#include <utility>

#include "client/commands/call_lines.h"
#include "client/commands/call_options.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(What the function prints goes to the service's log: see luactl logs NAME.
Ctrl-C cancels the call.

With --batch, each line of standard input is a JSON array of arguments, and gets
one line of output, in the same order: an array of results, or null if it failed.

Examples:
  luactl call calc add 2 3
  luactl call --timeout 2s orders place '{"item": "tea"}' @customer.json
  printf '[2, 3]\n[4, 5]\n' | luactl call --batch calc add)";

class Call final : public Command {
 public:
  void Declare(CommandLine& line) override {
    options_.Declare(line);
    line.Flag("--batch", batch_, "Make a call for each line of standard input");
  }

  [[nodiscard]] bool wants_json() const override { return options_.json(); }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (batch_ && options_.has_values()) {
      return absl::InvalidArgumentError("--batch reads standard input, and takes no VALUE");
    }
    if (!batch_ && options_.has_in_flight()) {
      return absl::InvalidArgumentError("--in-flight needs --batch");
    }
    absl::StatusOr<v1::CallRequest> call = options_.Request();
    if (!call.ok()) return call.status();
    if (batch_) return CallLines(context, *std::move(call), options_.in_flight());

    v1::CallStreamRequest request;
    *request.add_calls() = *std::move(call);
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

  CallOptions options_;
  bool batch_ = false;
};

}  // namespace

Verb CallVerb() {
  return {"call", "Call a function of a service and print its results", kDetails, Make<Call>};
}

}  // namespace luad::client
