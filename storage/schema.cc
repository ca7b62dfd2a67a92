#include "storage/schema.h"

#include <fmt/core.h>

#include <array>

namespace luad::storage {
namespace {

constexpr int kApplicationId = 0x6c756164;  // "luad"

// Entry N leads from version N to N + 1. To change the format, add one at the end: those that have
// been released never change.
constexpr std::array kMigrations = {
#include "version_1.inc"  // Every file in storage/schema/.
};
constexpr int kVersion = kMigrations.size();

}  // namespace

absl::StatusOr<int> CheckFormat(Connection& db) {
  const int64_t application = db.QueryInteger("PRAGMA application_id");
  const int64_t version = db.QueryInteger("PRAGMA user_version");
  // Before anything reads the schema, which a newer version may have written for a newer SQLite.
  if (application == kApplicationId && version > kVersion) {
    return absl::FailedPreconditionError(
        fmt::format("its format is version {}, which is newer than the version {} that this luad "
                    "knows; run a newer luad",
                    version, kVersion));
  }
  const int64_t objects = db.QueryInteger("SELECT count(*) FROM sqlite_schema");
  if (!db.status().ok()) return db.status();
  if (application == 0 && version == 0 && objects == 0) return 0;
  if (application != kApplicationId || version < 1) {
    return absl::FailedPreconditionError("it is the database of another program");
  }
  if (Rows check = db.Query("PRAGMA quick_check(1)"); check.Next() && check.Bytes(0) != "ok") {
    const std::string_view fault = check.Bytes(0);
    return absl::DataLossError(
        fmt::format("the database is corrupt: {}", fault.substr(fault.rfind('\n') + 1)));
  }
  if (!db.status().ok()) return db.status();
  return static_cast<int>(version);
}

void Migrate(Connection& db, int version) {
  if (version == kVersion) return;
  db.Execute("BEGIN IMMEDIATE");
  for (; version < kVersion; ++version) db.RunScript(kMigrations[version]);
  db.RunScript(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                           kApplicationId, kVersion));
}

}  // namespace luad::storage
