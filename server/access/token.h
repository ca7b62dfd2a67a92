// Who makes a call and what they may do, as plain data.

#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "luad/limits.h"

namespace luad::server {

// Each may do all that those before it may. A method that needs kNone needs no token.
enum class Role : uint8_t { kNone, kCall, kRun, kAdmin };

// The name that users see: "call", "run".
std::string_view RoleName(Role role);
// kNone for any other text.
Role RoleNamed(std::string_view name);

// The one rule for a namespace's name. An error does not repeat it.
absl::Status CheckNamespace(std::string_view name);

inline constexpr ScriptLimits kNoCeilings = {
    .cpu = kForever, .memory_bytes = INT64_MAX, .timeout = kForever};

// It never changes once it is shared, and never holds its secret.
struct Token {
  using Time = std::chrono::system_clock::time_point;
  static constexpr Time kNever = Time::max();

  // The daemon's own token is not stored, and has no id and no namespace.
  [[nodiscard]] bool covers_all_namespaces() const { return name_space.empty(); }

  std::string id = {};
  std::string hash = {};
  std::string name_space = {};
  Role role = Role::kNone;
  std::string label = {};
  ScriptLimits ceilings = kNoCeilings;
  Time created = {};
  Time expires = kNever;
  std::string created_by = {};  // The id of its maker.
};

using SharedToken = std::shared_ptr<const Token>;

// A call's token, and the namespace in which the call acts.
struct Identity {
  SharedToken token;
  std::string name_space;
};

}  // namespace luad::server
