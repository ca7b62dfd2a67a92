// CreateToken, ListTokens and RevokeToken.

#include <fmt/core.h>

#include "common/utf8.h"
#include "server/access/tokens.h"
#include "server/handlers/asking.h"

namespace luad::server {
namespace {

absl::Status CheckLabel(std::string_view label) {
  constexpr size_t kMostBytes = 128;
  bool fit = label.size() <= kMostBytes;
  while (fit && !label.empty()) {
    const unsigned code = TakeCharacter(label).code.value_or(0);
    fit = code >= 0x20 && (code < 0x7f || code >= 0xa0);
  }
  if (fit) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("`label` can have {} bytes at most, and no control characters", kMostBytes));
}

// Brings `token.expires` forward from that of its maker.
absl::Status ReadLifetime(const google::protobuf::Duration& asked, Token& token) {
  // Any longer, and the sum of times could overflow.
  constexpr std::chrono::years kLongest(100);
  const absl::StatusOr<Duration> lifetime = ReadDuration(asked, "lifetime");
  if (!lifetime.ok()) return lifetime.status();
  if (*lifetime == Duration::zero() || *lifetime > kLongest) {
    return absl::InvalidArgumentError(
        "lifetime must be above zero and 100 years at most; leave it out for no limit");
  }
  if (token.created + *lifetime > token.expires) {
    return absl::PermissionDeniedError(fmt::format(
        "lifetime: {} is more than the {} that this token has left", FormatDuration(*lifetime),
        FormatDuration(std::chrono::floor<std::chrono::seconds>(token.expires - token.created))));
  }
  token.expires = token.created + *lifetime;
  return absl::OkStatus();
}

// The result allows nothing that its maker's token does not.
absl::StatusOr<Token> ReadNewToken(const v1::CreateTokenRequest& request, const Identity& maker) {
  Token token = {.name_space = maker.name_space,
                 .role = RoleNamed(request.role()),
                 .label = request.label(),
                 .ceilings = maker.token->ceilings,
                 .created = WallClock::now(),
                 .expires = maker.token->expires,
                 .created_by = maker.token->id};
  if (token.role == Role::kNone) {
    return absl::InvalidArgumentError("`role` must be call, run or admin");
  }
  absl::Status status = CheckLabel(token.label);
  status.Update(
      ReadLimits(request.ceilings(), "ceilings", kNoCeilings, *maker.token, token.ceilings));
  if (request.has_lifetime()) status.Update(ReadLifetime(request.lifetime(), token));
  if (!status.ok()) return status;
  return token;
}

void WriteToken(const Token& token, v1::Token& message) {
  message.set_id(token.id);
  message.set_label(token.label);
  message.set_namespace_(token.name_space);
  message.set_created_by(token.created_by);
  message.set_role(std::string(RoleName(token.role)));
  const auto& [cpu, memory_bytes, timeout] = token.ceilings;
  if (cpu != kForever) WriteDuration(cpu, *message.mutable_ceilings()->mutable_cpu());
  if (memory_bytes < kNoCeilings.memory_bytes) message.mutable_ceilings()->set_memory(memory_bytes);
  if (timeout != kForever) WriteDuration(timeout, *message.mutable_ceilings()->mutable_timeout());
  WriteTime(token.created, *message.mutable_created());
  if (token.expires != Token::kNever) WriteTime(token.expires, *message.mutable_expires());
}

class CreateTokenHandler final : public HandlerOf<v1::CreateTokenRequest, ChangingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::CreateTokenRequest& request) override {
    absl::StatusOr<Token> token = ReadNewToken(request, call().identity());
    if (!token.ok()) return token.status();
    Ask<Tokens::Created>(
        [&tokens = host().tokens, token = *std::move(token),
         by = call().identity().token](auto done) { tokens.Create(token, *by, std::move(done)); },
        [this](const Tokens::Created& created) {
          v1::CreateTokenResponse reply;
          WriteToken(*created.token, *reply.mutable_token());
          reply.set_secret(created.secret);
          call().Reply(reply);
        });
    return absl::OkStatus();
  }
};

class ListTokensHandler final : public HandlerOf<v1::ListTokensRequest, AskingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::ListTokensRequest& request) override {
    Key after = KeyOf(request.page_token());
    if (request.all_namespaces()) {
      if (!call().identity().token->covers_all_namespaces()) {
        return absl::PermissionDeniedError("only the daemon's own token may list all namespaces");
      }
      after.name_space.clear();
    }
    Ask<Tokens::Page>(
        [&tokens = host().tokens, after, count = PageSize(request.page_size())](const auto& done) {
          done(tokens.List(after.name_space, after.name, count));
        },
        [this](const Tokens::Page& page) {
          Scratch<v1::ListTokensResponse> reply;
          for (const SharedToken& token : page.tokens) WriteToken(*token, *reply->add_tokens());
          if (page.more) reply->set_next_page_token(page.tokens.back()->id);
          call().Reply(*reply);
        });
    return absl::OkStatus();
  }
};

class RevokeTokenHandler final : public HandlerOf<v1::RevokeTokenRequest, ChangingHandler> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(v1::RevokeTokenRequest& request) override {
    const SharedToken& by = call().identity().token;
    revokes_own_ = request.id() == by->id;
    Ask<std::monostate>([&tokens = host().tokens, id = request.id(),
                         by](auto done) { tokens.Revoke(id, *by, std::move(done)); },
                        [this](std::monostate) { call().Reply(v1::RevokeTokenResponse()); });
    return absl::OkStatus();
  }

  [[nodiscard]] bool OutlivesToken() const override { return revokes_own_; }

 private:
  bool revokes_own_ = false;
};

}  // namespace

Route CreateTokenRoute(const Host* host) {
  return MakeRoute<CreateTokenHandler>("luad.v1.Luad.CreateToken", Role::kAdmin, host);
}

Route ListTokensRoute(const Host* host) {
  return MakeRoute<ListTokensHandler>("luad.v1.Luad.ListTokens", Role::kAdmin, host);
}

Route RevokeTokenRoute(const Host* host) {
  return MakeRoute<RevokeTokenHandler>("luad.v1.Luad.RevokeToken", Role::kAdmin, host);
}

}  // namespace luad::server
