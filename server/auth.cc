#include "server/auth.h"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"

namespace luad::server {

absl::StatusOr<std::string> ParseToken(std::string_view text, std::string_view origin) {
  std::string token(text);
  absl::StripAsciiWhitespace(&token);
  if (token.empty()) return absl::InvalidArgumentError(fmt::format("{} is empty", origin));
  if (!std::ranges::all_of(token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        fmt::format("{} must be one word of printable ASCII characters", origin));
  }
  return token;
}

absl::StatusOr<std::string> LoadOrCreateToken(const DataDir& data_dir) {
  constexpr std::string_view kFile = "token";
  const absl::StatusOr<std::string> stored = data_dir.Read(kFile);
  if (stored.ok()) return ParseToken(*stored, data_dir.Path(kFile).string());
  if (!absl::IsNotFound(stored.status())) return stored.status();

  std::array<char, 32> random = {};
  if (getentropy(random.data(), random.size()) != 0) return SystemError("cannot make a token");
  std::string token = absl::BytesToHexString({random.data(), random.size()});
  if (absl::Status written = data_dir.Write(kFile, token + "\n"); !written.ok()) return written;
  return token;
}

absl::Status Authorize(std::string_view header, std::string_view token) {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase({header.data(), header.size()}, kScheme)) {
    return absl::UnauthenticatedError(
        "this call needs the header `authorization: Bearer TOKEN`; `luactl token` prints the "
        "token");
  }
  header.remove_prefix(kScheme.size());
  // Timing can tell the token's length, and nothing else.
  if (header.size() != token.size() ||
      CRYPTO_memcmp(header.data(), token.data(), token.size()) != 0) {
    return absl::UnauthenticatedError("the token is not valid for this daemon");
  }
  return absl::OkStatus();
}

}  // namespace luad::server
