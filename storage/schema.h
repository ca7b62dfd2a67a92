// The format of the database: how to know it, make it and bring it up to date.

#pragma once

#include "absl/status/statusor.h"
#include "storage/connection.h"

namespace luad::storage {

// Reads all of the file, and changes nothing. Gives its version, which is 0 if it is empty, or says
// why this program must not write to it.
absl::StatusOr<int> CheckFormat(Connection& db);

// Goes from `version` to the newest in one transaction. An error stays in the connection.
void Migrate(Connection& db, int version);

}  // namespace luad::storage
