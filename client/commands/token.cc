#include <fmt/core.h>

#include <array>
#include <utility>

#include "client/commands/shared.h"
#include "common/utf8.h"

namespace luad::client {
namespace {

constexpr std::string_view kDetails =
    R"help(Without a command, it prints the token in use: the one in --token-file, else in
LUAD_TOKEN, else in the default data folder. The last counts only while that
folder's daemon listens at the address.

Example:
  grpcurl -plaintext -H "authorization: Bearer $(luactl token)" \
    -d '{"source": "return 6 * 7"}' 127.0.0.1:7070 luad.v1.Luad/Eval)help";

constexpr std::string_view kCreateDetails =
    R"help(The token is for the namespace that --namespace names, or else for your own. The
daemon keeps only a hash, so the secret cannot be shown again. A token never
allows more than the one that made it.

Roles:
  call   calls services and sends to channels
  run    does everything but manage tokens
  admin  also manages the tokens of its namespace

Examples:
  luactl token create --namespace shop --role call --label storefront > shop.token
  LUAD_TOKEN=$(luactl token create --role run --max-cpu 2s --expires 720h))help";

constexpr std::string_view kListDetails =
    R"help(EXPIRES is the time that a token has left. It and the ceilings appear when some
token has them. So does CREATED BY: the id of the token that made it, unless
that was the daemon's own.

Examples:
  luactl token list --namespace shop
  luactl token list --all-namespaces -o json | jq -r 'select(.role == "admin") | .id')help";

constexpr std::string_view kRevokeDetails =
    R"help(When it returns, the token's open calls and streams have ended.

Example:
  luactl token revoke "$id")help";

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

class CreateToken final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Choice("--role", "ROLE", {"call", "run", "admin"}, role_, "call, run or admin; required");
    line.Text("--label", "TEXT", label_, "What the token is for");
    line.Duration("--expires", lifetime_, "For how long it works, such as 15m or 720h");
    line.Duration("--max-cpu", cpu_, "The most that its scripts may give as --cpu");
    line.Size("--max-memory", memory_bytes_, "The same for --memory");
    line.Duration("--max-timeout", timeout_, "The same for --timeout");
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (role_.empty()) return absl::InvalidArgumentError("--role is required: call, run or admin");
    v1::CreateTokenRequest request;
    request.set_role(role_);
    request.set_label(label_.value_or(""));
    if (!IsUtf8(request.label())) return absl::InvalidArgumentError("--label is not UTF-8");
    if (lifetime_) *request.mutable_lifetime() = ToProto(*lifetime_);
    *request.mutable_ceilings() = MakeLimits(cpu_, memory_bytes_, timeout_);

    const absl::StatusOr<v1::CreateTokenResponse> made = context.client.CreateToken(request);
    if (!made.ok()) return made.status();
    absl::Status printing = context.printer.TokenCreated(*made);
    if (!printing.ok()) {
      context.console.Notice(
          fmt::format("the new token's secret is lost; remove it with luactl token revoke {}",
                      made->token().id()));
    }
    return Printed(std::move(printing));
  }

 private:
  std::string role_;
  std::optional<std::string> label_;
  std::optional<std::chrono::nanoseconds> lifetime_;
  std::optional<std::chrono::nanoseconds> cpu_;
  std::optional<uint64_t> memory_bytes_;
  std::optional<std::chrono::nanoseconds> timeout_;
};

class ListTokens final : public Command {
 public:
  void Declare(CommandLine& line) override {
    line.Flag("-A,--all-namespaces", all_, "Of every namespace; needs the daemon's own token");
  }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    v1::ListTokensRequest request;
    request.set_all_namespaces(all_);
    const auto tokens = ReadPages(context.client, &Client::ListTokens, request,
                                  &v1::ListTokensResponse::mutable_tokens);
    if (!tokens.ok()) return tokens.status();
    return Printed(context.printer.Tokens(*tokens));
  }

 private:
  bool all_ = false;
};

class RevokeToken final : public Command {
 public:
  void Declare(CommandLine& line) override { line.Operand("ID", id_, "An id from token list"); }

  absl::StatusOr<ExitStatus> Execute(const Context& context) override {
    if (auto status = CheckName("token", id_); !status.ok()) return status;
    v1::RevokeTokenRequest request;
    request.set_id(id_);
    if (auto status = context.client.RevokeToken(request); !status.ok()) return status;
    return Printed(context.printer.Revoked(id_));
  }

 private:
  std::string id_;
};

constexpr std::array<Verb, 3> kVerbs = {{
    {"create", "Make a token, and print its secret", kCreateDetails, Make<CreateToken>},
    {"list", "List the tokens, without their secrets", kListDetails, Make<ListTokens>},
    {"revoke", "Remove a token for good", kRevokeDetails, Make<RevokeToken>},
}};

}  // namespace

Verb TokenVerb() {
  return {"token", "Print the token in use, or manage tokens", kDetails, Make<PrintToken>, kVerbs};
}

}  // namespace luad::client
