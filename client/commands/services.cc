#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(AGE is the time since the deploy. CALLS and FAILED count from when the service
last loaded, and ACTIVE is the calls that are queued or running. WORKERS,
RESTARTS and LAST ERROR appear when some service has them, and so does DRAINING:
the ids, for inspect and cancel, of earlier versions that still have calls.

Examples:
  luactl services
  luactl services -o json | jq -r 'select(.restarts > 0) | .name')";

class Services final : public Command {
 public:
  void Declare(CommandLine& /*line*/) override {}

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    const auto services = ReadPages(context.client, &Client::ListServices, {},
                                    &v1::ListServicesResponse::mutable_services);
    if (!services.ok()) return services.status();
    return Printed(context.printer.Services(*services));
  }
};

}  // namespace

Verb ServicesVerb() { return {"services", "List the services", kDetails, Make<Services>}; }

}  // namespace luad::client
