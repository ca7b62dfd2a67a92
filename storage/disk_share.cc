#include "storage/disk_share.h"

namespace luad::storage {

uint64_t ReadStoreBytes(Connection& db, std::string_view name_space) {
  return db.QueryInteger("SELECT bytes FROM store_namespaces WHERE namespace = ?", {name_space});
}

uint64_t ReadScriptBytes(Connection& db, std::string_view name_space) {
  return db.QueryInteger("SELECT bytes FROM script_bytes WHERE namespace = ?", {name_space});
}

uint64_t BytesPastShare(Database& database, NamespaceShare share, uint64_t used, uint64_t growth,
                        uint64_t written_bytes) {
  const uint64_t wanted = used + growth;
  // The others leave what is free and what the namespace has.
  if (wanted <= share.Of(used + database.Room(written_bytes, /*exact=*/false), 0)) return 0;
  const uint64_t room = database.Room(written_bytes, /*exact=*/true);
  const uint64_t allowed = share.Of(used + room, 0);
  return growth > room || wanted <= allowed ? 0 : wanted - allowed;
}

absl::Status PastShareError(NamespaceShare share) {
  return absl::ResourceExhaustedError(share.Refusal("the disk's room"));
}

}  // namespace luad::storage
