#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "server/access/token.h"
#include "server/access/token_secret.h"

namespace luad::server {

// The headers by which a call says who makes it.
struct Credentials {
  std::string_view authorization = {};  // Empty if there is none.
  std::optional<std::string_view> name_space = {};
};

// Judges every call. It has its own copy of the tokens and is for the network thread, so it needs
// no lock. No error ever holds a part of a secret.
class Gate {
 public:
  // Without a secret of the daemon's own token, every call counts as having it.
  explicit Gate(std::optional<std::string> own_secret) : own_secret_(std::move(own_secret)) {}

  // UNAUTHENTICATED, PERMISSION_DENIED, or INVALID_ARGUMENT for a namespace's name.
  absl::StatusOr<Identity> Admit(const Credentials& credentials, Role needed);

  void Add(const SharedToken& token) { tokens_.emplace(token->id, token); }
  void Remove(const Token& token) { tokens_.erase(token.id); }

 private:
  absl::StatusOr<SharedToken> Authenticate(std::string_view header);

  const std::optional<std::string> own_secret_;
  const SharedToken own_token_ = std::make_shared<const Token>(Token{.role = Role::kAdmin});
  absl::flat_hash_map<std::string, SharedToken> tokens_;  // By id.
  SecretHasher hasher_;
};

}  // namespace luad::server
