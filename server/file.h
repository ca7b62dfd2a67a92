#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace luad::server {

// Owns a file descriptor, or holds -1.
class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&&) = delete;
  ~File() {
    if (ok()) close(descriptor_);
  }

  [[nodiscard]] bool ok() const { return descriptor_ >= 0; }
  [[nodiscard]] int get() const { return descriptor_; }

 private:
  int descriptor_;
};

// `what`, and the reason in errno.
inline absl::Status SystemError(const std::string& what) {
  return absl::ErrnoToStatus(errno, what);
}

// An error calls the file `what`.
absl::StatusOr<std::string> ReadFile(const std::string& path, const std::string& what,
                                     size_t most_bytes = SIZE_MAX);

}  // namespace luad::server
