// Reads the files that the user names. Errors start with the file's name.

#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace luad::client {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The most that is read of one file or line. It is the daemon's default for a whole message; its
// lower limits on a source and on a value are the daemon's own to enforce.
inline constexpr size_t kMaxInputBytes = size_t{32} << 20;

// The error for passing kMaxInputBytes.
absl::Status TooLarge(const std::string& name);

// A variable of the environment.
std::optional<std::string> Variable(const char* name);

// How messages name a path: "-" is standard input.
std::string InputName(const std::string& path);

// All the bytes of a file or pipe, or of standard input for "-".
absl::StatusOr<std::string> ReadInput(const std::string& path);

// The same without a UTF-8 byte-order mark. UTF-16 is an error.
absl::StatusOr<std::string> ReadText(const std::string& path);

// Either may be left out. An error from one stops ReadLines.
struct LineHooks {
  // Called before each read, for a caller that has other things to do until there is input.
  std::function<absl::Status()> await_input = {};
  // Stands for a line longer than kMaxInputBytes, which is skipped. Without it, that is an error.
  std::function<absl::Status()> on_long_line = {};
};

// Reads text to its end, and hands over the complete lines of each read, without their LF or CRLF.
// So lines come in batches when input is fast, and none waits for the next when it is slow. Stops
// at the first error of `on_lines`.
absl::Status ReadLines(
    int descriptor, const std::string& name,
    absl::FunctionRef<absl::Status(const std::vector<std::string_view>&)> on_lines,
    const LineHooks& hooks = {});

}  // namespace luad::client
