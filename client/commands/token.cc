#include <fmt/core.h>

#include "client/commands/command.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"help(That is the token in --token-file, else in LUAD_TOKEN, else in the default data
folder. The last counts only while that folder's daemon listens at the address.

Example:
  grpcurl -plaintext -H "authorization: Bearer $(luactl token)" \
    -d '{"source": "return 6 * 7"}' 127.0.0.1:7070 luad.v1.Luad/Eval)help";

class PrintToken final : public Command {
 public:
  void Declare(CommandLine& /*line*/) override {}

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    const Target& target = context.target;
    if (target.token.empty()) {
      context.console.Notice(fmt::format("no token for {}: {}", target.address, target.token_note));
      return ExitStatus::kDaemon;
    }
    return Printed(context.printer.Word("token", target.token));
  }
};

}  // namespace

Verb TokenVerb() { return {"token", "Print the token in use", kDetails, Make<PrintToken>}; }

}  // namespace luad::client
