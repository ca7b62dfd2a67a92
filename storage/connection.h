// What a function that the Database runs is given to talk to SQLite with.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace luad::storage {

// One statement. It must be known when the program is compiled, so that no user's text is ever SQL.
struct Sql {
  consteval Sql(const char* literal) : text(literal) {}

  const char* text;
};

// Bytes to bind as a BLOB. A plain string is bound as TEXT, and the two never compare equal.
struct Blob {
  std::string_view bytes;
};

// The value for one `?`. Nothing, or an empty optional, is NULL.
using Parameter = std::optional<std::variant<int64_t, double, std::string_view, Blob>>;

class Connection;

// The result of a query: `for (Rows rows = db.Query(...); rows.Next();) rows.Integer(0);`
class Rows {
 public:
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  // Moves to the next row. False at the end, and after an error.
  bool Next();

  [[nodiscard]] bool IsNull(int column) const;
  [[nodiscard]] int64_t Integer(int column) const;
  [[nodiscard]] double Real(int column) const;
  // Of a TEXT or a BLOB. The view lasts until Next.
  [[nodiscard]] std::string_view Bytes(int column) const;

 private:
  friend class Connection;
  Rows(Connection& connection, Sql sql, std::initializer_list<Parameter> parameters, bool copy);

  Connection& connection_;
  Sql sql_;
  sqlite3_stmt* statement_ = nullptr;
  bool ended_ = false;
};

// The first error sticks: later statements do nothing and give no rows, and the read or write fails
// with that error whatever its function returns. So a function need not check each statement.
class Connection {
 public:
  // Opens a file that exists, or leaves the reason in status().
  // `vfs` names one of SQLite's ways to reach files.
  explicit Connection(const std::string& path, const char* vfs = nullptr);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Runs an INSERT, UPDATE or DELETE, and returns how many rows it changed.
  int64_t Execute(Sql sql, std::initializer_list<Parameter> parameters = {});
  // Copies the parameters.
  Rows Query(Sql sql, std::initializer_list<Parameter> parameters = {});
  // The first column of the first row, or 0.
  int64_t QueryInteger(Sql sql, std::initializer_list<Parameter> parameters = {});

  // RESOURCE_EXHAUSTED for a full disk, ALREADY_EXISTS for a duplicate key, DATA_LOSS for a corrupt
  // file, UNAVAILABLE for a failing disk or a lock that another program holds.
  [[nodiscard]] const absl::Status& status() const { return status_; }

  // The rest is for the Database.

  [[nodiscard]] sqlite3* handle() const { return handle_; }
  // Runs any number of statements.
  void RunScript(const std::string& script);
  // Keeps the error that a call of SQLite's returned. True if there has been none.
  bool Check(int result);
  // The same for an errno from one of the files.
  void FailOnDisk(int system_error);
  // Returns the error, and forgets it.
  absl::Status TakeStatus();
  // The size of all the strings bound so far.
  [[nodiscard]] uint64_t bound_bytes() const { return bound_bytes_; }

 private:
  friend class Rows;

  sqlite3* handle_ = nullptr;
  // By the address of the text. Null while a Rows has the statement.
  absl::flat_hash_map<const void*, sqlite3_stmt*> statements_;
  absl::Status status_;
  uint64_t bound_bytes_ = 0;
};

}  // namespace luad::storage
