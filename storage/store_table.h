// All of the store's SQL. Each function runs inside a read or a write of the Database.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "luad/store.h"
#include "storage/database.h"
#include "storage/sqlite_store.h"

namespace luad::storage {

// A time for each of some namespaces.
using Expiries = std::vector<std::pair<std::string, Store::Time>>;

// What a store starts from.
struct StoreSummary {
  int64_t last_batch = 0;
  int64_t bytes = 0;
  Expiries first_expiries;
};

StoreSummary ReadSummary(Connection& db);

// It may have expired.
Store::Record ReadRecord(Connection& db, std::string_view name_space, std::string_view key);

// Among many expired keys, a page may be empty though it is not the last.
Store::Page ReadPage(Connection& db, std::string_view name_space, std::string_view prefix,
                     std::string_view from);

// The number of the last batch that changed a namespace. 0 if none has.
int64_t ReadLastBatch(Connection& db, std::string_view name_space);

Store::Time ReadFirstExpiry(Connection& db, std::string_view name_space);

// Removes keys that have expired, up to the one that reaches either bound. Gives their bytes.
int64_t RemoveExpired(Connection& db, std::string_view name_space, size_t most_rows,
                      size_t most_bytes);

// Writes one batch of records. The names of the namespaces must outlive it.
class BatchWriter {
 public:
  // `stored_bytes` is what all namespaces hold.
  BatchWriter(Database& database, Connection& db, const StoreLimits& limits, int64_t stored_bytes)
      : database_(database), db_(db), limits_(limits), bytes_before_(stored_bytes) {}

  // Refuses, with nothing written, a record that the namespace or the disk has no room for.
  absl::Status Put(std::string_view name_space, std::string_view key, const Store::Record& record);

  // Gives how much the namespaces have grown.
  int64_t Finish(int64_t batch);

 private:
  struct Usage {
    int64_t in_store = 0;
    uint64_t of_scripts = 0;
  };

  // Whether a namespace that holds `usage` may grow by `growth`, in a write of `bytes`.
  absl::Status CheckGrowth(const Usage& usage, size_t growth, size_t bytes);

  Database& database_;
  Connection& db_;
  const StoreLimits& limits_;
  const int64_t bytes_before_;
  int64_t growth_ = 0;
  absl::flat_hash_map<std::string_view, Usage> namespace_bytes_;
};

}  // namespace luad::storage
