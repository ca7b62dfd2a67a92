#include "server/secret.h"

#include <fmt/core.h>

#include <string_view>

#include "luad/script.h"
#include "server/access/token.h"
#include "server/file.h"

namespace luad::server {

absl::StatusOr<Secret> ReadSecret(const std::string& setting) {
  constexpr size_t kMostBytes = 1 * kMiB;
  const size_t equals = setting.find('=');
  const std::string label = setting.substr(0, equals);
  const size_t slash = label.find('/');
  Secret secret = {std::string(kDefaultNamespace), label, ""};
  if (slash != std::string::npos) secret = {label.substr(0, slash), label.substr(slash + 1), ""};
  // A value in Base64 may end with `=`.
  if (equals == std::string::npos || setting.find_first_not_of('=', equals) == std::string::npos ||
      secret.name_space.empty() || secret.name.empty()) {
    return absl::InvalidArgumentError("expected [NAMESPACE/]NAME=FILE");
  }
  if (absl::Status valid = CheckNamespace(secret.name_space); !valid.ok()) return valid;

  const std::string file = fmt::format("the file of the secret '{}'", label);
  const absl::StatusOr<std::string> bytes = ReadFile(setting.substr(equals + 1), file, kMostBytes);
  if (!bytes.ok()) return bytes.status();
  std::string_view value = *bytes;
  if (value.starts_with("\xff\xfe") || value.starts_with("\xfe\xff")) {
    return absl::InvalidArgumentError(file + " is in UTF-16; save it as UTF-8");
  }
  if (constexpr std::string_view kMark = "\uFEFF"; value.starts_with(kMark)) {
    value.remove_prefix(kMark.size());
  }
  if (value.ends_with('\n')) value.remove_suffix(value.ends_with("\r\n") ? 2 : 1);
  if (value.empty()) return absl::InvalidArgumentError(file + " is empty");
  secret.value = value;
  return secret;
}

}  // namespace luad::server
