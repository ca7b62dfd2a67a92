// Shares out the disk between the database and its log, so that a full one can be emptied again.
// Only the thread that writes uses it.
//
// A removal needs room in the log, and the log can be reused only after it has been copied into the
// database. So the database's file grows before a commit and not in that copy, the log keeps a
// least size, and writes that add data stop short of a reserve.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "storage/connection.h"
#include "storage/database.h"

namespace luad::storage {

class DiskRoom {
 public:
  explicit DiskRoom(DiskProbe probe) : probe_(std::move(probe)) {}
  DiskRoom(const DiskRoom&) = delete;
  DiskRoom& operator=(const DiskRoom&) = delete;
  // Must follow the end of every connection: closing a file drops the process's locks on it.
  ~DiskRoom();

  // Once `writer` has made the log.
  absl::Status Open(const std::string& path, Connection& writer);

  [[nodiscard]] uint64_t reserve() const { return reserve_; }
  [[nodiscard]] uint64_t page_bytes() const { return page_bytes_; }
  [[nodiscard]] uint64_t free_bytes() const { return Measure().free_bytes; }
  [[nodiscard]] uint64_t log_file_bytes() const;

  // Before a transaction, with how much of the log's file is in use. Gives how much the log can
  // take, at least.
  uint64_t Survey(uint64_t log_bytes);
  // Inside it: see Database::Claim.
  absl::Status Claim(Connection& writer, uint64_t written_bytes, uint64_t added_bytes);
  uint64_t Room(Connection& writer, uint64_t written_bytes, bool exact);
  // After a removal that a later Claim is to profit from.
  void Recount() { spare_in_database_.reset(); }
  // Last inside it: makes the database's file as long as the commit needs. An error stays in the
  // connection.
  void Secure(Connection& writer);

  // After one has failed: cuts off what Secure has added.
  void Release() const;
  // Whether the log's file is longer than it stays on a full disk.
  [[nodiscard]] bool LogCanShrink() const { return log_file_bytes() > least_log_bytes(); }
  // Brings the log's file up to its least size, as far as it can while it leaves `spared` free.
  void HoldLog(uint64_t spared = 0) const;

 private:
  [[nodiscard]] DiskSpace Measure() const;
  [[nodiscard]] uint64_t least_log_bytes() const;
  [[nodiscard]] uint64_t ReserveFor(uint64_t written_bytes) const;
  uint64_t SpareInDatabase(Connection& writer, bool exact);
  [[nodiscard]] uint64_t DatabaseBytes(Connection& writer) const;

  DiskProbe probe_;
  int database_file_ = -1;
  int log_file_ = -1;
  uint64_t reserve_ = 0;
  uint64_t page_bytes_ = 0;

  // Of the transaction. What is spare is inside a file already.
  uint64_t free_ = 0;
  uint64_t spare_in_log_ = 0;
  std::optional<uint64_t> spare_in_database_;
  uint64_t written_ = 0;
  uint64_t added_ = 0;
  std::optional<uint64_t> bytes_before_securing_;
};

}  // namespace luad::storage
