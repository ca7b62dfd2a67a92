// All of the store's SQL. Each function runs inside a read or a write of the Database.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "luad/store.h"
#include "storage/database.h"

namespace luad::storage {

// It may have expired.
Store::Record ReadRecord(Connection& db, std::string_view name_space, std::string_view key);

Store::Page ReadPage(Connection& db, std::string_view name_space, std::string_view prefix,
                     std::string_view from);

// The number of the last batch that changed a namespace, or any. 0 if none has.
int64_t ReadLastBatch(Connection& db, std::string_view name_space);
int64_t ReadLastBatch(Connection& db);

Store::Time ReadFirstExpiry(Connection& db);

// Removes some of the keys that have expired: no more than `most_rows`.
void RemoveExpired(Connection& db, size_t most_rows);

// Writes one batch of records. The names of the namespaces must outlive it.
class BatchWriter {
 public:
  BatchWriter(Database& database, Connection& db, uint64_t namespace_limit)
      : database_(database), db_(db), limit_(namespace_limit) {}

  // Refuses, with nothing written, a record that the namespace or the disk has no room for.
  absl::Status Put(std::string_view name_space, std::string_view key, const Store::Record& record);

  void Finish(int64_t batch);

 private:
  Database& database_;
  Connection& db_;
  uint64_t limit_;
  absl::flat_hash_map<std::string_view, int64_t> namespace_bytes_;
};

}  // namespace luad::storage
