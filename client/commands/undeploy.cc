#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(Its calls in flight finish. What it put in the store stays.

Example:
  luactl undeploy calc)";

class Undeploy final : public Command {
 public:
  void Declare(CommandLine& line) override { line.Operand("NAME", name_, "The service's name"); }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (auto status = CheckName("service", name_); !status.ok()) return status;
    v1::UndeployRequest request;
    request.set_name(name_);
    if (auto status = context.client.Undeploy(request); !status.ok()) return status;
    return Printed(context.printer.Undeployed(name_));
  }

 private:
  std::string name_;
};

}  // namespace

Verb UndeployVerb() { return {"undeploy", "Remove a service", kDetails, Make<Undeploy>}; }

}  // namespace luad::client
