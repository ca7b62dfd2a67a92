// Which hosts scripts may reach.

#pragma once

#include <span>
#include <string_view>

#include "luad/http.h"
#include "runtime/http/url.h"

namespace luad::http {

// PERMISSION_DENIED, with the flag that is missing, unless a rule lets the namespace reach it.
absl::Status CheckAllowed(std::span<const HttpRule> rules, std::string_view name_space,
                          const Origin& origin);

}  // namespace luad::http
