#include "server/data_dir.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdio>
#include <thread>

namespace luad::server {
namespace {

constexpr mode_t kPrivateFile = 0600;
constexpr mode_t kPrivateFolder = 0700;

absl::Status MakePrivateFolder(const std::filesystem::path& path) {
  const std::string what = "cannot use the data folder " + path.string();
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) return absl::FailedPreconditionError(what + ": " + error.message());

  struct stat info = {};
  if (stat(path.c_str(), &info) != 0) return SystemError(what);
  if (info.st_uid != geteuid()) {
    return absl::FailedPreconditionError(what + ": it belongs to another user");
  }
  if ((info.st_mode & (S_IRWXG | S_IRWXO)) == 0) return absl::OkStatus();
  // A folder with files in it may be shared on purpose, and its token may have been read.
  if (!std::filesystem::is_empty(path, error)) {
    return absl::FailedPreconditionError(what + ": other users have access to it (chmod 700 it)");
  }
  return chmod(path.c_str(), kPrivateFolder) == 0 ? absl::OkStatus() : SystemError(what);
}

}  // namespace

absl::StatusOr<DataDir> DataDir::Open(const std::filesystem::path& path) {
  if (absl::Status made = MakePrivateFolder(path); !made.ok()) return made;

  const std::string lock_path = path / "lock";
  File lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kPrivateFile));
  if (!lock.ok()) return SystemError("cannot open " + lock_path);
  // luactl takes the lock for an instant to learn whether a daemon is running.
  constexpr int kAttempts = 50;
  for (int attempt = 1; flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++attempt) {
    if (errno != EWOULDBLOCK) return SystemError("cannot lock " + lock_path);
    if (attempt == kAttempts) {
      return absl::FailedPreconditionError(fmt::format(
          "another luad is using the data folder {}; stop it, or choose another with --data-dir",
          path.string()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return DataDir(path, std::move(lock));
}

absl::StatusOr<std::string> DataDir::Read(std::string_view name) const {
  return ReadFile(Path(name), Path(name));
}

absl::Status DataDir::Write(std::string_view name, std::string_view bytes) const {
  const std::string path = Path(name);
  const std::string what = "cannot write " + path;
  const std::string draft = path + ".new";
  const File file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, kPrivateFile));
  if (!file.ok()) return SystemError(what);
  while (!bytes.empty()) {
    const ssize_t size = write(file.get(), bytes.data(), bytes.size());
    if (size < 0) return SystemError(what);
    bytes.remove_prefix(size);
  }
  if (fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0) return SystemError(what);
  return absl::OkStatus();
}

void DataDir::Remove(std::string_view name) const { unlink(Path(name).c_str()); }

}  // namespace luad::server
