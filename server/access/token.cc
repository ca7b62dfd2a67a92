#include "server/access/token.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"

namespace luad::server {
namespace {

constexpr std::array<std::string_view, 4> kRoleNames = {"", "call", "run", "admin"};

}  // namespace

std::string_view RoleName(Role role) { return kRoleNames[static_cast<size_t>(role)]; }

Role RoleNamed(std::string_view name) {
  const auto* found = std::ranges::find(kRoleNames, name);
  return found == kRoleNames.end() ? Role::kNone : static_cast<Role>(found - kRoleNames.begin());
}

absl::Status CheckNamespace(std::string_view name) {
  constexpr size_t kMostBytes = 63;
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-.").find(c) != std::string_view::npos;
  };
  if (!name.empty() && name.size() <= kMostBytes && absl::ascii_isalnum(name.front()) &&
      std::ranges::all_of(name, plain)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      fmt::format("a namespace's name must have 1 to {} letters, digits, '_', '-' or '.', and "
                  "start with a letter or digit",
                  kMostBytes));
}

}  // namespace luad::server
