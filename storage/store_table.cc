#include "storage/store_table.h"

#include <fmt/core.h>

#include <utility>

#include "storage/sqlite_store.h"

namespace luad::storage {
namespace {

// A page, and a sweep, ends with the row that reaches either of its bounds.
constexpr size_t kPageRows = 256;
constexpr size_t kPageBytes = 256 * kKiB;
constexpr size_t kSweepBytes = 8 * kMiB;
// A value of this size has pages of its own.
constexpr size_t kOverflowBytes = 4 * kKiB;

int64_t RowBytes(size_t key_and_value_bytes) {
  return static_cast<int64_t>(key_and_value_bytes + kStoreRowBytes);
}

Parameter ToParameter(Store::Time time) {
  if (time == Store::kNoExpiry) return std::nullopt;
  return time.time_since_epoch().count();
}

Store::Time ToTime(const Rows& rows, int column) {
  return rows.IsNull(column) ? Store::kNoExpiry
                             : Store::Time(Store::Time::duration(rows.Integer(column)));
}

// The first key after all those that start with `prefix`. Empty if there is none.
std::string PrefixEnd(std::string_view prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  if (!end.empty()) end.back() = static_cast<char>(end.back() + 1);
  return end;
}

void RemoveRow(Connection& db, int64_t id) { db.Execute("DELETE FROM store WHERE id = ?", {id}); }

}  // namespace

Store::Record ReadRecord(Connection& db, std::string_view name_space, std::string_view key) {
  Rows row = db.Query("SELECT value, expires FROM store WHERE namespace = ? AND key = ?",
                      {name_space, Blob{key}});
  if (!row.Next()) return {};
  return {std::make_shared<const std::string>(row.Bytes(0)), ToTime(row, 1)};
}

Store::Page ReadPage(Connection& db, std::string_view name_space, std::string_view prefix,
                     std::string_view from) {
  const std::string end = PrefixEnd(prefix);
  const Parameter now = ToParameter(Store::Now());
  Rows rows = end.empty()
                  ? db.Query(
                        "SELECT key, value FROM store WHERE namespace = ? AND key >= ? "
                        "AND (expires IS NULL OR expires > ?) ORDER BY key",
                        {name_space, Blob{from}, now})
                  : db.Query(
                        "SELECT key, value FROM store WHERE namespace = ? AND key >= ? AND key < ? "
                        "AND (expires IS NULL OR expires > ?) ORDER BY key",
                        {name_space, Blob{from}, Blob{end}, now});
  Store::Page page;
  for (size_t bytes = 0; !page.next && rows.Next();) {
    const auto& [key, value] = page.rows.emplace_back(rows.Bytes(0), rows.Bytes(1));
    bytes += key.size() + value.size();
    if (page.rows.size() == kPageRows || bytes >= kPageBytes) page.next = key + '\0';
  }
  return page;
}

int64_t ReadLastBatch(Connection& db, std::string_view name_space) {
  return db.QueryInteger("SELECT batch FROM store_namespaces WHERE namespace = ?", {name_space});
}

int64_t ReadLastBatch(Connection& db) {
  return db.QueryInteger("SELECT max(batch) FROM store_namespaces");
}

Store::Time ReadFirstExpiry(Connection& db) {
  Rows row = db.Query("SELECT min(expires) FROM store WHERE expires IS NOT NULL");
  return row.Next() ? ToTime(row, 0) : Store::kNoExpiry;
}

void RemoveExpired(Connection& db, size_t most_rows) {
  std::vector<int64_t> ids;
  absl::flat_hash_map<std::string, int64_t> freed;
  size_t bytes = 0;
  for (Rows rows = db.Query(
           "SELECT id, namespace, length(key) + length(value) FROM store WHERE expires <= ?",
           {ToParameter(Store::Now())});
       ids.size() < most_rows && bytes < kSweepBytes && rows.Next();) {
    ids.push_back(rows.Integer(0));
    freed[std::string(rows.Bytes(1))] += RowBytes(rows.Integer(2));
    bytes += rows.Integer(2);
  }
  for (const int64_t id : ids) RemoveRow(db, id);
  for (const auto& [name_space, amount] : freed) {
    db.Execute("UPDATE store_namespaces SET bytes = bytes - ? WHERE namespace = ?",
               {amount, name_space});
  }
}

absl::Status BatchWriter::Put(std::string_view name_space, std::string_view key,
                              const Store::Record& record) {
  const auto [usage, is_first] = namespace_bytes_.try_emplace(name_space);
  int64_t& used = usage->second;
  if (is_first) {
    used = db_.QueryInteger("SELECT bytes FROM store_namespaces WHERE namespace = ?", {name_space});
  }

  std::optional<int64_t> id;
  size_t old_size = 0;
  const int64_t bytes = record.packed ? RowBytes(key.size() + record.size()) : 0;
  int64_t growth = bytes;
  if (Rows old = db_.Query("SELECT id, length(value) FROM store WHERE namespace = ? AND key = ?",
                           {name_space, Blob{key}});
      old.Next()) {
    id = old.Integer(0);
    old_size = old.Integer(1);
    growth -= RowBytes(key.size() + old_size);
  }
  if (growth > 0 && std::cmp_greater(used + growth, limit_)) {
    return absl::ResourceExhaustedError(
        fmt::format("the namespace would pass its limit of {} in the store", FormatBytes(limit_)));
  }
  if (absl::Status room = database_.Claim(bytes, std::max<int64_t>(growth, 0)); !room.ok()) {
    return room;
  }
  used += growth;

  // An UPDATE to another size takes new pages before it frees the old ones.
  if (id && (!record.packed || (old_size >= kOverflowBytes && growth != 0))) {
    RemoveRow(db_, *id);
    id.reset();
  }
  if (id) {
    db_.Execute("UPDATE store SET expires = ?, value = ? WHERE id = ?",
                {ToParameter(record.expires), Blob{*record.packed}, *id});
  } else if (record.packed) {
    db_.Execute("INSERT INTO store (namespace, key, expires, value) VALUES (?, ?, ?, ?)",
                {name_space, Blob{key}, ToParameter(record.expires), Blob{*record.packed}});
  }
  return absl::OkStatus();
}

void BatchWriter::Finish(int64_t batch) {
  for (const auto& [name_space, bytes] : namespace_bytes_) {
    db_.Execute("REPLACE INTO store_namespaces VALUES (?, ?, ?)", {name_space, bytes, batch});
  }
}

}  // namespace luad::storage
