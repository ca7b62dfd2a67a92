#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(FILE returns a table of functions. The new version takes over only if it loads;
calls in flight finish on the old one. Flags come before FILE, and its modules
travel with it as with run.

Examples:
  echo 'return {add = function(a, b) return a + b end}' > calc.lua
  luactl deploy calc calc.lua
  luactl deploy --workers 4 --cpu 100ms pricing pricing.lua eu)";

class Deploy final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("NAME", name_, "The service's name: letters, digits, _, - and .");
    line.Operand("FILE", file_, "The script, or - for standard input");
    line.Count("--workers", workers_, "Run N copies, which share no Lua state, on all cores");
    options_.Declare(line, {.cpu = "each call", .timeout = "loading"});
    source_.Declare(line);
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (auto status = CheckName("service", name_); !status.ok()) return status;
    absl::StatusOr<v1::ScriptRequest> script = source_.FromFile(file_, context.console);
    if (!script.ok()) return script.status();
    if (auto status = options_.AddTo(*script); !status.ok()) return status;
    options_.NoteFlagsAmongArguments(context.console);

    const absl::StatusOr<v1::DeployResponse> response =
        context.client.Deploy(ToRequest(*std::move(script)));
    if (!response.ok()) return response.status();
    return Printed(context.printer.Deploy(*response), ExitStatusOfReply(*response));
  }

 private:
  [[nodiscard]] v1::DeployRequest ToRequest(v1::ScriptRequest script) const {
    v1::DeployRequest request;
    request.set_name(name_);
    request.set_workers(workers_.value_or(0));
    request.set_file(script.name());
    request.set_isolated(script.isolated());
    request.set_packed(true);
    request.mutable_source_bytes()->swap(*script.mutable_source_bytes());
    request.mutable_packed_args()->swap(*script.mutable_packed_args());
    request.mutable_limits()->Swap(script.mutable_limits());
    request.mutable_modules()->Swap(script.mutable_modules());
    return request;
  }

  std::string name_;
  std::string file_;
  std::optional<uint32_t> workers_;
  RunOptions options_;
  SourceOptions source_;
};

}  // namespace

Verb DeployVerb() {
  return {"deploy", "Start a service, or a new version of one", kDetails, Make<Deploy>};
}

}  // namespace luad::client
