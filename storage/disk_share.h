// A namespace's share of the disk, over all tables. These run inside a write of the Database.

#pragma once

#include <cstdint>
#include <string_view>

#include "luad/limits.h"
#include "storage/database.h"

namespace luad::storage {

// What a namespace has in the store, and what its jobs and services have.
uint64_t ReadStoreBytes(Connection& db, std::string_view name_space);
uint64_t ReadScriptBytes(Connection& db, std::string_view name_space);

// By how much a namespace that holds `used` would pass its share if it grew by `growth`, in a write
// of `written_bytes`. 0 also on a disk that is full for everybody, which is for Claim to tell of.
uint64_t BytesPastShare(Database& database, NamespaceShare share, uint64_t used, uint64_t growth,
                        uint64_t written_bytes);

absl::Status PastShareError(NamespaceShare share);

}  // namespace luad::storage
