#include "server/access/own_token.h"

#include <fmt/core.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "server/access/token_secret.h"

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

  absl::StatusOr<std::string> token = RandomKey();
  if (!token.ok()) return token;
  if (absl::Status written = data_dir.Write(kFile, *token + "\n"); !written.ok()) return written;
  return token;
}

}  // namespace luad::server
