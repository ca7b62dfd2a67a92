#include "client/commands/shared.h"
#include "client/expression.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(Flags come before CODE: everything after it belongs to the script. Put -- before
CODE that starts with a dash. Ctrl-C cancels the script.

Examples:
  luactl eval '6 * 7'
  luactl eval 'for i = 1, 3 do print(i) task.sleep(1) end'
  luactl eval --json 'local a, b = ... return a + b' 2 3
  luactl eval --module util=lib/util.lua 'require("util").version')";

class Eval final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("CODE", code_, "Lua statements, or an expression");
    options_.Declare(line);
    source_.Declare(line);
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    absl::StatusOr<v1::ScriptRequest> request = source_.FromText("eval", ToChunk(code_));
    if (!request.ok()) return request.status();
    if (auto status = options_.AddTo(*request); !status.ok()) return status;
    return RunScript(context, *request);
  }

 private:
  std::string code_;
  RunOptions options_;
  SourceOptions source_;
};

}  // namespace

Verb EvalVerb() {
  return {"eval", "Run Lua code or an expression given on the command line", kDetails, Make<Eval>};
}

}  // namespace luad::client
