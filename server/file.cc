#include "server/file.h"

#include <fcntl.h>

#include <array>

#include "luad/limits.h"

namespace luad::server {

absl::StatusOr<std::string> ReadFile(const std::string& path, const std::string& what,
                                     size_t most_bytes) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.ok()) return SystemError("cannot read " + what);
  std::string bytes;
  std::array<char, 4096> block = {};
  while (const ssize_t size = read(file.get(), block.data(), block.size())) {
    if (size < 0) return SystemError("cannot read " + what);
    bytes.append(block.data(), size);
    if (bytes.size() > most_bytes) {
      return absl::ResourceExhaustedError(what + " is larger than " + FormatBytes(most_bytes));
    }
  }
  return bytes;
}

}  // namespace luad::server
