// The daemon's own token, which covers all namespaces. No error or log line ever holds one.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/data_dir.h"

namespace luad::server {

// Drops the white space around a token, and checks that it can travel in a header. An error names
// `origin`.
absl::StatusOr<std::string> ParseToken(std::string_view text, std::string_view origin);

// The token in the data folder, which is made if there is none.
absl::StatusOr<std::string> LoadOrCreateToken(const DataDir& data_dir);

}  // namespace luad::server
