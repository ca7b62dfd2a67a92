#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(Prints nothing if all is well; otherwise the first error, with exit status 1.

Example:
  luactl check report.lua && git commit report.lua)";

class Check final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("FILE", file_, "The script, or - for standard input");
    source_.Declare(line);
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    const absl::StatusOr<v1::ScriptRequest> request = source_.FromFile(file_, context.console);
    if (!request.ok()) return request.status();
    const absl::StatusOr<v1::CheckResponse> response = context.client.Check(*request);
    if (!response.ok()) return response.status();
    if (!response->has_error()) return ExitStatus::kSuccess;
    return Printed(context.printer.Failure(response->error()), ExitStatusOfReply(*response));
  }

 private:
  std::string file_;
  SourceOptions source_;
};

}  // namespace

Verb CheckVerb() {
  return {"check", "Compile a Lua file and its modules, and run nothing", kDetails, Make<Check>};
}

}  // namespace luad::client
