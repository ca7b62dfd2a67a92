// The secret of a stored token is "luad_", its id, "_" and 256 random bits in hex. The start lets a
// scanner find one that has leaked, and the id says which to revoke.

#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/access/token.h"

struct evp_md_ctx_st;

namespace luad::server {

inline constexpr size_t kTokenIdSize = 14;

// 256 random bits in hex.
absl::StatusOr<std::string> RandomKey();

// Gives `token` a new id and hash, and returns the secret.
absl::StatusOr<std::string> MakeSecret(Token& token);

// The id that `secret` claims to be of. It may be any text.
std::string_view IdInSecret(std::string_view secret);

// Whether two texts are equal and not empty. Timing can tell their sizes, and nothing else.
bool EqualInConstantTime(std::string_view a, std::string_view b);

// SHA-256. Secrets are random, so a slow hash or a salt would add nothing. It is an object, for one
// thread, because OpenSSL's one-shot functions take a lock to look the algorithm up.
class SecretHasher {
 public:
  SecretHasher();

  // The view lasts until the next call. It is empty if OpenSSL fails.
  std::string_view Hash(std::string_view secret);

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
  std::string hash_;
};

}  // namespace luad::server
