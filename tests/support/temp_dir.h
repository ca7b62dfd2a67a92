#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace luad::test {

// A fresh private folder, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // The path of `name` in the folder, which need not exist.
  [[nodiscard]] std::string Path(std::string_view name) const { return path_ / name; }

  // Writes a file, making the folders on its way, and returns its path.
  std::string Write(std::string_view name, std::string_view bytes);

 private:
  std::filesystem::path path_;
};

// Throws if the file cannot be read.
std::string ReadFile(const std::filesystem::path& path);

}  // namespace luad::test
