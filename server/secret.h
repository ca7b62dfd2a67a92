#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace luad::server {

struct Secret {
  std::string name_space;
  std::string name;
  std::string value;
};

// Reads `[NAMESPACE/]NAME=FILE`, and the file as an editor saves it: a byte-order mark and one
// final newline are not part of the value. An error repeats nothing that follows the name, in case
// that is the secret itself.
absl::StatusOr<Secret> ReadSecret(const std::string& setting);

}  // namespace luad::server
