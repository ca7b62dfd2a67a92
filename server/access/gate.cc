#include "server/access/gate.h"

#include <fmt/core.h>

#include "absl/strings/match.h"
#include "luad/script.h"

namespace luad::server {

absl::StatusOr<Identity> Gate::Admit(const Credentials& credentials, Role needed) {
  absl::StatusOr<SharedToken> found = Authenticate(credentials.authorization);
  if (!found.ok()) return found.status();
  const Token& token = **found;

  std::string_view name_space = token.name_space;
  if (const auto& named = credentials.name_space) {
    if (const absl::Status valid = CheckNamespace(*named); !valid.ok()) {
      return absl::InvalidArgumentError("luad-namespace: " + std::string(valid.message()));
    }
    if (!token.covers_all_namespaces() && *named != name_space) {
      return absl::PermissionDeniedError(
          fmt::format("this token is only for the namespace '{}'", name_space));
    }
    name_space = *named;
  } else if (token.covers_all_namespaces()) {
    name_space = kDefaultNamespace;
  }
  if (token.role < needed) {
    return absl::PermissionDeniedError(
        fmt::format("this method needs the role '{}', and this token has '{}'", RoleName(needed),
                    RoleName(token.role)));
  }
  return Identity{*std::move(found), std::string(name_space)};
}

absl::StatusOr<SharedToken> Gate::Authenticate(std::string_view header) {
  if (!own_secret_) return own_token_;
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase({header.data(), header.size()}, kScheme)) {
    return absl::UnauthenticatedError(
        "this call needs the header `authorization: Bearer TOKEN`; `luactl token` prints the "
        "token");
  }
  const std::string_view secret = header.substr(kScheme.size());
  if (EqualInConstantTime(secret, *own_secret_)) return own_token_;

  // An id is public, so the time of this search may depend on it.
  const std::string_view id = IdInSecret(secret);
  if (const auto found = tokens_.find(absl::string_view(id.data(), id.size()));
      found != tokens_.end()) {
    const SharedToken& token = found->second;
    if (EqualInConstantTime(hasher_.Hash(secret), token->hash) &&
        (token->expires == Token::kNever || Token::Time::clock::now() < token->expires)) {
      return token;
    }
  }
  return absl::UnauthenticatedError(
      id.empty() ? "the token is not valid for this daemon"
                 : "the token is not valid for this daemon; it may be revoked or have expired");
}

}  // namespace luad::server
