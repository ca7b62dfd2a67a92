#include "storage/connection.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace luad::storage {
namespace {

constexpr int kPrimaryCode = 0xff;

absl::Status DiskError(int result, int system_error) {
  // SQLite itself takes only ENOSPC for a full disk, and only in a plain write.
  if (result == SQLITE_FULL || system_error == ENOSPC) {
    return absl::ResourceExhaustedError("the database cannot grow: the disk is full");
  }
  const std::string reason =
      system_error ? std::generic_category().message(system_error) : sqlite3_errstr(result);
  if (system_error == EDQUOT || system_error == EFBIG) {
    return absl::ResourceExhaustedError("the database cannot grow: " + reason);
  }
  return absl::UnavailableError("the database cannot be read or written: " + reason);
}

absl::Status ToStatus(sqlite3* handle, int result, int system_error) {
  const char* message = sqlite3_errmsg(handle);
  switch (result & kPrimaryCode) {
    case SQLITE_FULL:
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      return DiskError(result, system_error);
    case SQLITE_CORRUPT:
      return absl::DataLossError(fmt::format("the database is corrupt: {}", message));
    case SQLITE_NOTADB:
      return absl::DataLossError("the file is not an SQLite database, or its header is corrupt");
    case SQLITE_BUSY:
      return absl::UnavailableError("the database is locked by another program");
    case SQLITE_NOMEM:
    case SQLITE_TOOBIG:
      return absl::ResourceExhaustedError(fmt::format("database: {}", message));
    default:
      const bool duplicate =
          result == SQLITE_CONSTRAINT_PRIMARYKEY || result == SQLITE_CONSTRAINT_UNIQUE;
      return {duplicate ? absl::StatusCode::kAlreadyExists : absl::StatusCode::kInternal,
              fmt::format("database: {}", message)};
  }
}

struct Binder {
  sqlite3_stmt* statement;
  int index;
  sqlite3_destructor_type lifetime;
  uint64_t& bound_bytes;

  int operator()(int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, Count(text), text.size(), lifetime, SQLITE_UTF8);
  }
  int operator()(Blob blob) const {
    return sqlite3_bind_blob64(statement, index, Count(blob.bytes), blob.bytes.size(), lifetime);
  }

  // A null pointer would bind NULL.
  [[nodiscard]] const char* Count(std::string_view bytes) const {
    bound_bytes += bytes.size();
    return bytes.empty() ? "" : bytes.data();
  }
};

}  // namespace

Rows::Rows(Connection& connection, Sql sql, std::initializer_list<Parameter> parameters, bool copy)
    : connection_(connection), sql_(sql) {
  if (!connection.status_.ok()) return;
  statement_ = std::exchange(connection.statements_[sql.text], nullptr);
  if (!statement_ &&
      !connection.Check(sqlite3_prepare_v3(connection.handle_, sql.text, -1,
                                           SQLITE_PREPARE_PERSISTENT, &statement_, nullptr))) {
    return;
  }
  if (std::cmp_not_equal(parameters.size(), sqlite3_bind_parameter_count(statement_))) {
    connection.status_ =
        absl::InternalError(fmt::format("wrong number of parameters for {}", sql.text));
    return;
  }
  Binder binder{statement_, 1, copy ? SQLITE_TRANSIENT : SQLITE_STATIC, connection.bound_bytes_};
  for (const Parameter& parameter : parameters) {
    if (parameter) connection.Check(std::visit(binder, *parameter));
    ++binder.index;
  }
}

Rows::~Rows() {
  if (!statement_) return;
  connection_.Check(sqlite3_reset(statement_));
  sqlite3_clear_bindings(statement_);
  // A query inside a loop over the same query has left a second statement there.
  sqlite3_finalize(std::exchange(connection_.statements_[sql_.text], statement_));
}

bool Rows::Next() {
  if (ended_ || !connection_.status_.ok()) return false;
  errno = 0;
  const int result = sqlite3_step(statement_);
  if (result == SQLITE_ROW) return true;
  ended_ = true;
  if (result != SQLITE_DONE) connection_.Check(result);
  return false;
}

bool Rows::IsNull(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

int64_t Rows::Integer(int column) const { return sqlite3_column_int64(statement_, column); }

double Rows::Real(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Rows::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (!bytes) return "";
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Connection::Connection(const std::string& path, const char* vfs) {
  constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;
  Check(sqlite3_open_v2(path.c_str(), &handle_, kFlags, vfs));
}

Connection::~Connection() {
  for (const auto& [text, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

int64_t Connection::Execute(Sql sql, std::initializer_list<Parameter> parameters) {
  for (Rows rows(*this, sql, parameters, /*copy=*/false); rows.Next();) {
  }
  return status_.ok() ? sqlite3_changes64(handle_) : 0;
}

Rows Connection::Query(Sql sql, std::initializer_list<Parameter> parameters) {
  return {*this, sql, parameters, /*copy=*/true};
}

int64_t Connection::QueryInteger(Sql sql, std::initializer_list<Parameter> parameters) {
  Rows rows(*this, sql, parameters, /*copy=*/false);
  return rows.Next() ? rows.Integer(0) : 0;
}

void Connection::RunScript(const std::string& script) {
  if (status_.ok()) Check(sqlite3_exec(handle_, script.c_str(), nullptr, nullptr, nullptr));
}

bool Connection::Check(int result) {
  // sqlite3_system_errno is not set when it is the commit that fails.
  if (result != SQLITE_OK && status_.ok()) status_ = ToStatus(handle_, result, errno);
  return status_.ok();
}

void Connection::FailOnDisk(int system_error) {
  status_.Update(DiskError(SQLITE_IOERR, system_error));
}

absl::Status Connection::TakeStatus() { return std::exchange(status_, absl::OkStatus()); }

}  // namespace luad::storage
