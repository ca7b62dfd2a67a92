#include "client/output_filter.h"

#include <utility>

#include "absl/strings/str_replace.h"
#include "common/escape.h"
#include "common/utf8.h"

namespace luad::client {
namespace {

constexpr char kEscape = '\x1B';
constexpr std::string_view kSequenceStart = "\x1B[";
constexpr std::string_view kNoColour = "\x1B[0m";
constexpr size_t kLongestSequence = 64;
constexpr size_t kLongestCharacter = 4;

// The length of the colour or the erasure within a line that `bytes` starts with; 0 if it starts
// with neither, and npos if that remains to be seen.
size_t SequenceLength(std::string_view bytes) {
  if (kSequenceStart.starts_with(bytes)) return std::string_view::npos;
  if (!bytes.starts_with(kSequenceStart)) return 0;
  bytes = bytes.substr(0, kLongestSequence);
  const size_t last = bytes.find_first_not_of("0123456789;:", kSequenceStart.size());
  if (last == std::string_view::npos) return bytes.size() < kLongestSequence ? last : 0;
  return bytes[last] == 'm' || bytes[last] == 'K' ? last + 1 : 0;
}

// How many bytes at the end may be the start of a character.
size_t UnfinishedBytes(std::string_view bytes) {
  for (size_t size = 1; size < kLongestCharacter && size <= bytes.size(); ++size) {
    const std::string_view end = bytes.substr(bytes.size() - size);
    const auto first = static_cast<unsigned char>(end.front());
    if (first < 0x80) break;
    if (first >= 0xC0) return ValidUtf8Bytes(end) == 0 ? size : 0;
  }
  return 0;
}

}  // namespace

std::string OutputFilter::Pass(std::string_view bytes) {
  if (style_ == OutputStyle::kRaw) return std::string(bytes);
  const std::string all = std::exchange(held_, {}).append(bytes);
  std::string_view rest = all;
  if (style_ == OutputStyle::kText) {
    const size_t ready = rest.size() - (rest.ends_with('\r') ? 1 : UnfinishedBytes(rest));
    held_ = rest.substr(ready);
    return Escape(absl::StrReplaceAll(all.substr(0, ready), {{"\r\n", "\n"}}), "\n\t");
  }

  std::string shown;
  while (!rest.empty()) {
    size_t size = SequenceLength(rest);
    if (size == std::string_view::npos) break;
    if (size > 0) {
      coloured_ = coloured_ || rest[size - 1] == 'm';
      shown += rest.substr(0, size);
    } else {
      size = rest.find(kEscape, 1);
      if (size == std::string_view::npos) size = rest.size() - UnfinishedBytes(rest);
      if (size == 0) break;
      shown += Escape(rest.substr(0, size), "\n\t\r\b");
    }
    rest.remove_prefix(size);
  }
  held_ = rest;
  return shown;
}

std::string OutputFilter::Settle() {
  std::string shown = Escape(std::exchange(held_, {}));
  if (std::exchange(coloured_, false)) shown += kNoColour;
  return shown;
}

std::string_view WithoutFinalColours(std::string_view shown) {
  while (shown.ends_with('m')) {
    const size_t start = shown.rfind(kEscape);
    if (start == std::string_view::npos) break;
    if (SequenceLength(shown.substr(start)) != shown.size() - start) break;
    shown = shown.substr(0, start);
  }
  return shown;
}

}  // namespace luad::client
