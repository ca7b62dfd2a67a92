#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(The newest comes first. CPU and MEMORY include workers, and MEMORY includes
garbage. WORKERS, PROGRESS and VERSION appear when some script has them.

Examples:
  luactl ps -a
  luactl ps -o json | jq -r 'select(.cpu_seconds > 60) | .id')";

class Ps final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Flag("-a,--all", all_, "Also list the jobs that have ended");
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    v1::ListRequest request;
    request.set_all(all_);
    const auto scripts =
        ReadPages(context.client, &Client::List, request, &v1::ListResponse::mutable_scripts);
    if (!scripts.ok()) return scripts.status();
    return Printed(context.printer.Scripts(*scripts));
  }

 private:
  bool all_ = false;
};

}  // namespace

Verb PsVerb() { return {"ps", "List the running scripts, jobs and services", kDetails, Make<Ps>}; }

}  // namespace luad::client
