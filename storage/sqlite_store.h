// The Store that lives in the data folder's database.

#pragma once

#include <cstddef>
#include <memory>

#include "absl/status/statusor.h"
#include "luad/limits.h"
#include "luad/store.h"
#include "storage/database.h"

namespace luad::storage {

struct StoreLimits {
  size_t key_bytes = kKiB;
  // The keys and values of one namespace, with kStoreRowBytes more for each key.
  size_t namespace_bytes = kGiB;
  // The same of all namespaces together.
  size_t total_bytes = 16 * kGiB;
  // The values that are kept in memory after their last use.
  size_t cache_bytes = 32 * kMiB;
  // The writes that wait for the disk. Scripts pay for theirs, but may end before they are made.
  size_t queued_bytes = kGiB;
  // Of the total, the disk and the writes that wait for it.
  NamespaceShare namespace_share = {};
};

inline constexpr size_t kStoreRowBytes = 32;

// A database can have one store at a time. Blocks for one read.
absl::StatusOr<std::shared_ptr<Store>> OpenStore(std::shared_ptr<Database> database,
                                                 StoreLimits limits = {});

}  // namespace luad::storage
