#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"help(A job runs on without luactl, and the daemon keeps its output and results. Flags
come before FILE, and its modules travel with it as with run.

Examples:
  id=$(luactl submit crunch.lua 2026)
  luactl logs -f "$id"
  luactl wait "$(luactl submit --restart --cpu 10m import.lua)")help";

class Submit final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("FILE", file_, "The script, or - for standard input");
    line.Flag("--restart", restart_, "Run it again from the top after a crash or a shutdown");
    options_.Declare(line);
    source_.Declare(line);
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    absl::StatusOr<v1::ScriptRequest> request = source_.FromFile(file_, context.console);
    if (!request.ok()) return request.status();
    if (auto status = options_.AddTo(*request); !status.ok()) return status;
    options_.NoteFlagsAmongArguments(context.console);
    request->set_restart(restart_);

    const absl::StatusOr<v1::SubmitResponse> response = context.client.Submit(*request);
    if (!response.ok()) return response.status();
    return Printed(context.printer.Word("submitted", response->id()));
  }

 private:
  std::string file_;
  bool restart_ = false;
  RunOptions options_;
  SourceOptions source_;
};

}  // namespace

Verb SubmitVerb() {
  return {"submit", "Start a Lua file as a job, and print its id", kDetails, Make<Submit>};
}

}  // namespace luad::client
