#include "storage/store_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "storage/disk_share.h"

namespace luad::storage {
namespace {

// A page ends with the row that reaches one of its bounds.
constexpr size_t kPageRows = 256;
constexpr size_t kPageBytes = 256 * kKiB;
constexpr size_t kPageExpiredRows = 1024;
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

StoreSummary ReadSummary(Connection& db) {
  StoreSummary summary;
  for (Rows rows = db.Query("SELECT namespace, bytes, batch FROM store_namespaces"); rows.Next();) {
    summary.first_expiries.emplace_back(rows.Bytes(0), ReadFirstExpiry(db, rows.Bytes(0)));
    summary.bytes += rows.Integer(1);
    summary.last_batch = std::max(summary.last_batch, rows.Integer(2));
  }
  return summary;
}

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
  // A condition on the expiry would let one step pass over any number of rows.
  Rows rows = end.empty() ? db.Query(
                                "SELECT key, iif(expires <= ?, NULL, value) FROM store "
                                "WHERE namespace = ? AND key >= ? ORDER BY key",
                                {now, name_space, Blob{from}})
                          : db.Query(
                                "SELECT key, iif(expires <= ?, NULL, value) FROM store "
                                "WHERE namespace = ? AND key >= ? AND key < ? ORDER BY key",
                                {now, name_space, Blob{from}, Blob{end}});
  Store::Page page;
  for (size_t bytes = 0, expired = 0; !page.next && rows.Next();) {
    const std::string_view key = rows.Bytes(0);
    if (rows.IsNull(1)) {
      ++expired;
    } else {
      bytes += key.size() + page.rows.emplace_back(key, rows.Bytes(1)).second.size();
    }
    if (page.rows.size() == kPageRows || bytes >= kPageBytes || expired == kPageExpiredRows) {
      page.next = std::string(key) + '\0';
    }
  }
  return page;
}

int64_t ReadLastBatch(Connection& db, std::string_view name_space) {
  return db.QueryInteger("SELECT batch FROM store_namespaces WHERE namespace = ?", {name_space});
}

Store::Time ReadFirstExpiry(Connection& db, std::string_view name_space) {
  Rows row = db.Query("SELECT min(expires) FROM store WHERE namespace = ? AND expires IS NOT NULL",
                      {name_space});
  return row.Next() ? ToTime(row, 0) : Store::kNoExpiry;
}

int64_t RemoveExpired(Connection& db, std::string_view name_space, size_t most_rows,
                      size_t most_bytes) {
  std::vector<int64_t> ids;
  int64_t freed = 0;
  for (Rows rows = db.Query(
           "SELECT id, length(key) + length(value) FROM store WHERE namespace = ? AND expires <= ?",
           {name_space, ToParameter(Store::Now())});
       ids.size() < most_rows && std::cmp_less(freed, most_bytes) && rows.Next();) {
    ids.push_back(rows.Integer(0));
    freed += RowBytes(rows.Integer(1));
  }
  if (ids.empty()) return 0;
  for (const int64_t id : ids) RemoveRow(db, id);
  db.Execute("UPDATE store_namespaces SET bytes = bytes - ? WHERE namespace = ?",
             {freed, name_space});
  return freed;
}

absl::Status BatchWriter::CheckGrowth(const Usage& usage, size_t growth, size_t bytes) {
  const size_t used = usage.in_store;
  const NamespaceShare& share = limits_.namespace_share;
  const size_t wanted = used + growth;
  if (wanted > limits_.namespace_bytes) {
    return absl::ResourceExhaustedError(
        fmt::format("the namespace would pass its limit of {} in the store",
                    FormatBytes(limits_.namespace_bytes)));
  }
  if (wanted > share.Of(limits_.total_bytes, bytes_before_ + growth_ - used)) {
    return absl::ResourceExhaustedError(
        share.Refusal(FormatBytes(limits_.total_bytes) + " in the store"));
  }
  const bool fits = BytesPastShare(database_, share, used + usage.of_scripts, growth, bytes) == 0;
  return fits ? absl::OkStatus() : PastShareError(share);
}

absl::Status BatchWriter::Put(std::string_view name_space, std::string_view key,
                              const Store::Record& record) {
  const auto [usage, is_first] = namespace_bytes_.try_emplace(name_space);
  Usage& used = usage->second;
  if (is_first) {
    used = {static_cast<int64_t>(ReadStoreBytes(db_, name_space)),
            ReadScriptBytes(db_, name_space)};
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
  absl::Status room = growth > 0 ? CheckGrowth(used, growth, bytes) : absl::OkStatus();
  if (room.ok()) room = database_.Claim(bytes, std::max<int64_t>(growth, 0));
  if (!room.ok()) return room;
  used.in_store += growth;
  growth_ += growth;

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

int64_t BatchWriter::Finish(int64_t batch) {
  for (const auto& [name_space, used] : namespace_bytes_) {
    db_.Execute("REPLACE INTO store_namespaces VALUES (?, ?, ?)",
                {name_space, used.in_store, batch});
  }
  return growth_;
}

}  // namespace luad::storage
