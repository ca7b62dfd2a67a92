#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/file.h"

namespace luad::server {

// The daemon's private folder, locked against other daemons for as long as this object lives.
class DataDir {
 public:
  // Makes the folder if it is missing.
  static absl::StatusOr<DataDir> Open(const std::filesystem::path& path);

  [[nodiscard]] std::filesystem::path Path(std::string_view name) const { return path_ / name; }

  // NOT_FOUND if there is no such file.
  [[nodiscard]] absl::StatusOr<std::string> Read(std::string_view name) const;
  // Replaces a file in one step, with mode 0600.
  [[nodiscard]] absl::Status Write(std::string_view name, std::string_view bytes) const;
  void Remove(std::string_view name) const;

 private:
  DataDir(std::filesystem::path path, File lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::filesystem::path path_;
  File lock_;
};

}  // namespace luad::server
