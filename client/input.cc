#include "client/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/cleanup/cleanup.h"

namespace luad::client {
namespace {

// What a pipe holds. It bounds a batch of lines too.
constexpr size_t kChunkBytes = size_t{64} << 10;

absl::Status CannotRead(const std::string& name, int error) {
  const std::string cause =
      error == EISDIR ? "is a folder, not a file" : std::generic_category().message(error);
  return absl::InvalidArgumentError(fmt::format("{}: {}", name, cause));
}

// Appends what is there to read, waiting until something is. False at the end.
absl::StatusOr<bool> ReadSome(int descriptor, const std::string& name, std::string& buffer) {
  std::array<char, kChunkBytes> chunk;
  const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, chunk.data(), chunk.size()));
  if (count < 0) return CannotRead(name, errno);
  buffer.append(chunk.data(), static_cast<size_t>(count));
  return count > 0;
}

absl::StatusOr<std::string> ReadAll(int descriptor, const std::string& name) {
  std::string bytes;
  while (bytes.size() <= kMaxInputBytes) {
    const absl::StatusOr<bool> more = ReadSome(descriptor, name, bytes);
    if (!more.ok()) return more.status();
    if (!*more) return bytes;
  }
  return TooLarge(name);
}

absl::Status RemoveByteOrderMark(const std::string& name, std::string& text) {
  using std::string_view_literals::operator""sv;
  const bool wide = text.starts_with("\xFF\xFE\0\0"sv) || text.starts_with("\0\0\xFE\xFF"sv);
  if (wide || text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return absl::InvalidArgumentError(
        fmt::format("{}: is UTF-{}; save it as UTF-8", name, wide ? 32 : 16));
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return absl::OkStatus();
}

// Takes the first line from `text`.
std::string_view TakeLine(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  const bool terminated = line.size() < text.size();
  text.remove_prefix(line.size() + (terminated ? 1 : 0));
  if (terminated && line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

}  // namespace

absl::Status TooLarge(const std::string& name) {
  return absl::ResourceExhaustedError(fmt::format(
      "{}: larger than the limit of {} MiB on one request", name, kMaxInputBytes >> 20));
}

std::optional<std::string> Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::string InputName(const std::string& path) { return path == "-" ? "standard input" : path; }

absl::StatusOr<std::string> ReadInput(const std::string& path) {
  if (path == "-") return ReadAll(STDIN_FILENO, InputName(path));
  if (path.empty()) return absl::InvalidArgumentError("a file's name is empty");
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return CannotRead(path, errno);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  return ReadAll(descriptor, path);
}

absl::StatusOr<std::string> ReadText(const std::string& path) {
  absl::StatusOr<std::string> text = ReadInput(path);
  if (!text.ok()) return text;
  if (auto status = RemoveByteOrderMark(InputName(path), *text); !status.ok()) return status;
  return text;
}

absl::Status ReadLines(
    int descriptor, const std::string& name,
    absl::FunctionRef<absl::Status(const std::vector<std::string_view>&)> on_lines,
    const LineHooks& hooks) {
  std::string buffer;  // Between reads, part of one line.
  std::vector<std::string_view> lines;
  size_t line_count = 0;
  bool skipping = false;  // The rest of a long line.
  for (bool at_end = false; !at_end;) {
    if (buffer.size() > kMaxInputBytes) {
      ++line_count;
      if (!hooks.on_long_line) return TooLarge(fmt::format("{}, line {}", name, line_count));
      if (auto status = hooks.on_long_line(); !status.ok()) return status;
      buffer.clear();
      skipping = true;
    }
    if (hooks.await_input) {
      if (auto status = hooks.await_input(); !status.ok()) return status;
    }
    const size_t searched = buffer.size();
    const absl::StatusOr<bool> more = ReadSome(descriptor, name, buffer);
    if (!more.ok()) return more.status();
    at_end = !*more;
    if (skipping) {
      const size_t end = buffer.find('\n');
      skipping = end == std::string::npos;
      buffer.erase(0, skipping ? end : end + 1);
    }
    if (!at_end && buffer.find('\n', searched) == std::string::npos) continue;

    if (line_count == 0) {
      if (auto status = RemoveByteOrderMark(name, buffer); !status.ok()) return status;
    }
    const size_t complete = at_end ? buffer.size() : buffer.rfind('\n') + 1;
    lines.clear();
    for (std::string_view rest(buffer.data(), complete); !rest.empty();) {
      lines.push_back(TakeLine(rest));
    }
    if (lines.empty()) continue;
    if (auto status = on_lines(lines); !status.ok()) return status;
    line_count += lines.size();
    buffer.erase(0, complete);
  }
  return absl::OkStatus();
}

}  // namespace luad::client
