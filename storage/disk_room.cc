#include "storage/disk_room.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "luad/limits.h"

namespace luad::storage {
namespace {

// Enough for a log of the usual length and the largest value in it.
constexpr uint64_t kLargestReserve = 32 * kMiB;
constexpr uint64_t kReserveShareOfDisk = 8;
constexpr uint64_t kLeastLogBytes = kMiB;
// A write of up to this much may use half of the reserve.
constexpr uint64_t kTinyBytes = 4 * kKiB;
// With this much free, what is spare inside the files is not worth finding out.
constexpr uint64_t kAmpleBytes = kGiB;
constexpr uint64_t kStepBytes = 64 * kKiB;

uint64_t Excess(uint64_t amount, uint64_t over) { return amount - std::min(amount, over); }

uint64_t FileBytes(int file) { return std::max<off_t>(lseek(file, 0, SEEK_END), 0); }

// Gives an errno, or 0.
int Extend(int file, uint64_t from, uint64_t to) {
  int error = EINTR;
  while (error == EINTR) {
    error = posix_fallocate(file, static_cast<off_t>(from), static_cast<off_t>(to - from));
  }
  return error;
}

}  // namespace

DiskRoom::~DiskRoom() {
  for (const int file : {database_file_, log_file_}) {
    if (file >= 0) close(file);
  }
}

absl::Status DiskRoom::Open(const std::string& path, Connection& writer) {
  database_file_ = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (database_file_ < 0) return absl::ErrnoToStatus(errno, "cannot open it");
  // It is beside the real file, which `path` may be a link to.
  log_file_ =
      open(sqlite3_filename_wal(sqlite3_db_filename(writer.handle(), "main")), O_RDWR | O_CLOEXEC);
  if (log_file_ < 0) return absl::ErrnoToStatus(errno, "cannot open its log");
  reserve_ = std::min(kLargestReserve, Measure().total_bytes / kReserveShareOfDisk);
  page_bytes_ = writer.QueryInteger("PRAGMA page_size");
  return writer.status();
}

uint64_t DiskRoom::log_file_bytes() const { return FileBytes(log_file_); }

uint64_t DiskRoom::Survey(uint64_t log_bytes) {
  free_ = free_bytes();
  spare_in_log_ = free_ >= kAmpleBytes ? 0 : Excess(log_file_bytes(), log_bytes);
  spare_in_database_.reset();
  written_ = added_ = 0;
  bytes_before_securing_.reset();
  return free_ + spare_in_log_;
}

absl::Status DiskRoom::Claim(Connection& writer, uint64_t written_bytes, uint64_t added_bytes) {
  const bool tiny = written_bytes <= kTinyBytes;
  const uint64_t growth = Excess(added_ + added_bytes, SpareInDatabase(writer, /*exact=*/false));
  if (added_bytes > 0 && growth > 0 && growth + ReserveFor(written_bytes) > free_) {
    return absl::ResourceExhaustedError(
        "the database cannot grow: the disk is full, but for a reserve that lets data be removed");
  }
  // The log gives its part back, so that may come out of the reserve.
  if (!tiny && growth + Excess(written_ + written_bytes, spare_in_log_) > free_) {
    return absl::ResourceExhaustedError(fmt::format(
        "the database cannot grow: the disk is too full for a write of {} bytes", written_bytes));
  }
  written_ += written_bytes;
  added_ += added_bytes;
  return absl::OkStatus();
}

uint64_t DiskRoom::Room(Connection& writer, uint64_t written_bytes, bool exact) {
  return Excess(SpareInDatabase(writer, exact) + Excess(free_, ReserveFor(written_bytes)), added_);
}

void DiskRoom::Secure(Connection& writer) {
  const uint64_t needed = DatabaseBytes(writer);
  const uint64_t held = FileBytes(database_file_);
  if (needed <= held) return;
  // SQLite reads nothing past the length in the database's header.
  bytes_before_securing_ = held;
  const int error = Extend(database_file_, held, needed + kStepBytes - needed % kStepBytes);
  if (error != 0 && error != EOPNOTSUPP && error != EINVAL) writer.FailOnDisk(error);
}

// No further: a commit in the log may record the file's whole length, such as a crash has left it,
// and a checkpoint takes a file much shorter than that for a corrupt one.
void DiskRoom::Release() const {
  if (!bytes_before_securing_) return;
  std::ignore = ftruncate(database_file_, static_cast<off_t>(*bytes_before_securing_));
}

void DiskRoom::HoldLog(uint64_t spared) const {
  // SQLite takes zeros for the end of the log.
  const uint64_t held = log_file_bytes();
  const uint64_t wanted = std::min(least_log_bytes(), held + Excess(free_bytes(), spared));
  if (wanted > held) Extend(log_file_, held, wanted);
}

DiskSpace DiskRoom::Measure() const {
  if (probe_) return probe_();
  struct statvfs disk = {};
  // Some file systems do not tell. Then a write learns of a full disk by failing.
  if (fstatvfs(database_file_, &disk) != 0 || disk.f_blocks == 0) return {kAmpleBytes, kAmpleBytes};
  const uint64_t block_bytes = disk.f_frsize;
  return {disk.f_blocks * block_bytes, disk.f_bavail * block_bytes};
}

uint64_t DiskRoom::least_log_bytes() const { return std::min(kLeastLogBytes, reserve_ / 4); }

uint64_t DiskRoom::ReserveFor(uint64_t written_bytes) const {
  return written_bytes <= kTinyBytes ? reserve_ / 2 : reserve_;
}

uint64_t DiskRoom::SpareInDatabase(Connection& writer, bool exact) {
  if (!spare_in_database_ && (exact || free_ < kAmpleBytes)) {
    spare_in_database_ = writer.QueryInteger("PRAGMA freelist_count") * page_bytes_ +
                         Excess(FileBytes(database_file_), DatabaseBytes(writer));
  }
  return spare_in_database_.value_or(0);
}

uint64_t DiskRoom::DatabaseBytes(Connection& writer) const {
  return writer.QueryInteger("PRAGMA page_count") * page_bytes_;
}

}  // namespace luad::storage
