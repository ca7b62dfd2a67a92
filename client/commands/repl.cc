#include <unistd.h>

#include <clocale>

#include "client/commands/shared.h"
#include "client/repl_session.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(Variables stay from line to line, and tasks go on in the background. Ctrl-C stops
the running line or drops what you have typed, and Ctrl-D leaves. From a pipe
there are no prompts, and the exit status is that of the first line that failed.

Examples:
  luactl repl --module util=lib/util.lua
  printf 'x = 6\nx * 7\n' | luactl repl)";

class Repl final : public Command {
 public:
  void Declare(CommandLine& line) override {
    limits_.Declare(line, {.cpu = "each line", .timeout = "each line"});
    source_.Declare(line);
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    absl::StatusOr<v1::ScriptRequest> script = source_.FromText("", "");
    if (!script.ok()) return script.status();
    limits_.AddTo(*script);
    v1::ReplRequest request;
    v1::ReplRequest::Start& start = *request.mutable_start();
    start.set_packed(true);
    start.set_isolated(script->isolated());
    start.mutable_limits()->Swap(script->mutable_limits());
    start.mutable_modules()->Swap(script->mutable_modules());

    if (isatty(STDIN_FILENO) == 0 || isatty(STDERR_FILENO) == 0) {
      return ReplSession(context.client, context.console, context.printer).ReadPipe(request);
    }
    // All that luactl writes is UTF-8, whatever the user's locale; libedit must agree.
    std::setlocale(LC_CTYPE, "C.UTF-8");
    const std::filesystem::path state = StateHome();
    InputHistory history(state.empty() ? state : state / "luactl/history");
    return ReplSession(context.client, context.console, context.printer)
        .ReadTerminal(request, history);
  }

 private:
  LimitOptions limits_;
  SourceOptions source_;
};

}  // namespace

Verb ReplVerb() { return {"repl", "Run Lua line by line in one script", kDetails, Make<Repl>}; }

}  // namespace luad::client
