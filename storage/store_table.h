// All of the store's SQL. Each function runs inside a read or a write of the Database.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "luad/store.h"
#include "storage/connection.h"

namespace luad::storage {

// It may have expired.
Store::Record ReadRecord(Connection& db, std::string_view name_space, std::string_view key);

Store::Page ReadPage(Connection& db, std::string_view name_space, std::string_view prefix,
                     std::string_view from);

// The number of the last batch that changed a namespace, or any. 0 if none has.
int64_t ReadLastBatch(Connection& db, std::string_view name_space);
int64_t ReadLastBatch(Connection& db);

Store::Time ReadFirstExpiry(Connection& db);

// Removes a bounded number of the keys that have expired.
void RemoveExpired(Connection& db);

// Writes one batch of records. The names of the namespaces must outlive it.
class BatchWriter {
 public:
  BatchWriter(Connection& db, uint64_t namespace_limit) : db_(db), limit_(namespace_limit) {}

  // False, with nothing written, if that would make the namespace grow past its limit.
  bool Put(std::string_view name_space, std::string_view key, const Store::Record& record);

  void Finish(int64_t batch);

 private:
  Connection& db_;
  uint64_t limit_;
  absl::flat_hash_map<std::string_view, int64_t> namespace_bytes_;
};

}  // namespace luad::storage
