#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(It returns when the script has ended and its <close> handlers have run. To remove
a service, use luactl undeploy.

Example:
  luactl cancel "$id")";

class Cancel final : public Command {
 public:
  void Declare(CommandLine& line) override { line.Operand("ID", id_, "An id from submit or ps"); }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (auto status = CheckName("script", id_); !status.ok()) return status;
    v1::CancelRequest request;
    request.set_id(id_);
    const absl::StatusOr<v1::CancelResponse> response = context.client.Cancel(request);
    if (!response.ok()) return response.status();
    return Printed(context.printer.Cancelled(id_, response->state()));
  }

 private:
  std::string id_;
};

}  // namespace

Verb CancelVerb() {
  return {"cancel", "Cancel a job or any other running script", kDetails, Make<Cancel>};
}

}  // namespace luad::client
