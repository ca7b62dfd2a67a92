#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(Flags come before FILE: everything after it belongs to the script. Modules that
FILE requires by literal name travel with it if they lie under its folder.
Ctrl-C cancels the script.

Examples:
  luactl run report.lua 2026 --verbose
  luactl run --cpu 1m --memory 512MiB crunch.lua
  luactl run --json price.lua '{"quantity": 3}' @catalog.json
  echo 'print(...)' | luactl run - hello)";

class Run final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("FILE", file_, "The script, or - for standard input");
    options_.Declare(line);
    source_.Declare(line);
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    absl::StatusOr<v1::ScriptRequest> request = source_.FromFile(file_, context.console);
    if (!request.ok()) return request.status();
    if (auto status = options_.AddTo(*request); !status.ok()) return status;
    return RunScript(context, *request);
  }

 private:
  std::string file_;
  RunOptions options_;
  SourceOptions source_;
};

}  // namespace

Verb RunVerb() {
  return {"run", "Run a Lua file, stream its output and print its results", kDetails, Make<Run>};
}

}  // namespace luad::client
