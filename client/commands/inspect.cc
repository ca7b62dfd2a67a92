#include "client/commands/shared.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"(Tasks with the same stack form a group. Up to ten of each group are listed, with
what they wait for and since when. It works on a busy script too.

Examples:
  luactl inspect calc
  luactl inspect "$id")";

class Inspect final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Operand("ID", id_, "An id from submit or ps, or a service's name");
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (auto status = CheckName("script or service", id_); !status.ok()) return status;
    v1::InspectRequest request;
    request.set_id(id_);
    const absl::StatusOr<v1::InspectResponse> response = context.client.Inspect(request);
    if (!response.ok()) return response.status();
    return Printed(context.printer.Tasks(*response));
  }

 private:
  std::string id_;
};

}  // namespace

Verb InspectVerb() {
  return {"inspect", "Show what each task of a script or a service is doing", kDetails,
          Make<Inspect>};
}

}  // namespace luad::client
