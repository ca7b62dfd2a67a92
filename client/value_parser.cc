#include "client/value_parser.h"

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <msgpack/pack.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "client/input.h"
#include "client/text.h"

namespace luad::client {
namespace {

// Bounds the parser's recursion. The daemon enforces its own, lower limit.
constexpr size_t kMaxDepth = 1000;
// How much of broken JSON an error quotes.
constexpr size_t kExcerptBytes = 20;

// What msgpack::packer writes to.
struct Buffer {
  void write(const char* data, size_t size) { bytes.append(data, size); }
  std::string bytes;
};

// Packs the events of RapidJSON's reader, which gives numbers as their text.
class JsonPacker : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonPacker> {
 public:
  bool Null() {
    packer_.pack_nil();
    return true;
  }

  bool Bool(bool value) {
    value ? packer_.pack_true() : packer_.pack_false();
    return true;
  }

  bool RawNumber(const char* data, rapidjson::SizeType size, bool /*copy*/) {
    if (std::string_view(data, size).find_first_of(".eE") == std::string_view::npos) {
      int64_t integer = 0;
      if (std::from_chars(data, data + size, integer).ec != std::errc()) {
        return Refuse("the integer does not fit in 64 bits (quote it, or add .0)");
      }
      packer_.pack_int64(integer);
      return true;
    }
    double number = 0;
    if (std::from_chars(data, data + size, number).ec != std::errc()) {
      return Refuse("the number is out of a float's range");
    }
    // Not pack_double, which turns 1.0 into an integer.
    buffer_.bytes += '\xCB';
    for (int shift = 56; shift >= 0; shift -= 8) {
      buffer_.bytes += static_cast<char>(std::bit_cast<uint64_t>(number) >> shift);
    }
    return true;
  }

  bool String(const char* data, rapidjson::SizeType size, bool /*copy*/) {
    // This also catches an escape that is half of a surrogate pair.
    if (!IsUtf8({data, size})) return Refuse("the string is not valid UTF-8");
    packer_.pack_str(size).pack_str_body(data, size);
    return true;
  }

  bool StartArray() { return Open(); }
  bool StartObject() { return Open(); }
  bool EndArray(rapidjson::SizeType size) { return Close(&Packer::pack_array, size); }
  bool EndObject(rapidjson::SizeType size) { return Close(&Packer::pack_map, size); }

  std::string TakeBytes() { return std::move(buffer_.bytes); }
  // Why the last event was refused, if it was.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

 private:
  using Packer = msgpack::packer<Buffer>;

  bool Open() {
    starts_.push_back(buffer_.bytes.size());
    return starts_.size() <= kMaxDepth || Refuse("the value is nested too deeply");
  }

  // A header holds the number of items, which is known only now.
  bool Close(Packer& (Packer::*pack_header)(uint32_t), uint32_t size) {
    Buffer header;
    (Packer(header).*pack_header)(size);
    buffer_.bytes.insert(starts_.back(), header.bytes);
    starts_.pop_back();
    return true;
  }

  bool Refuse(std::string_view reason) {
    refusal_ = reason;
    return false;
  }

  Buffer buffer_;
  Packer packer_{buffer_};
  std::vector<size_t> starts_;  // Of the containers that are open.
  std::string refusal_;
};

enum class Position : uint8_t { kLineAndColumn, kColumn };

absl::Status JsonError(std::string_view json, size_t offset, Position position,
                       std::string_view cause) {
  const std::string_view before = json.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;
  std::string_view near = json.substr(before.size(), kExcerptBytes);
  near = near.substr(0, near.find_first_of("\r\n"));
  const std::string line = position == Position::kColumn
                               ? ""
                               : fmt::format("line {}, ", std::ranges::count(before, '\n') + 1);
  return absl::InvalidArgumentError(
      fmt::format("bad JSON at {}column {}: {}{}", line, before.size() - line_start + 1, cause,
                  near.empty() ? "" : fmt::format(", near '{}'", near)));
}

// RapidJSON's sentence as part of ours.
std::string Describe(rapidjson::ParseErrorCode code) {
  std::string cause = rapidjson::GetParseError_En(code);
  cause.front() = absl::ascii_tolower(static_cast<unsigned char>(cause.front()));
  if (cause.ends_with('.')) cause.pop_back();
  return cause;
}

absl::StatusOr<std::string> Pack(std::string_view json, Position position) {
  // The reader would take a NUL for the end.
  if (const size_t nul = json.find('\0'); nul != std::string_view::npos) {
    return JsonError(json, nul, position, "a NUL byte, as in UTF-16; JSON must be UTF-8");
  }
  rapidjson::MemoryStream stream(json.data(), json.size());
  JsonPacker packer;
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(stream, packer);
  if (!result.IsError()) return packer.TakeBytes();
  return JsonError(json, result.Offset(), position,
                   packer.refusal().empty() ? Describe(result.Code()) : packer.refusal());
}

absl::StatusOr<std::string> PackJsonFile(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadText(path);
  if (!text.ok()) return text.status();
  if (path == "-" && text->empty()) {
    return absl::InvalidArgumentError("standard input is empty, or has been read already");
  }
  absl::StatusOr<std::string> packed = PackJson(*text);
  if (packed.ok()) return packed;
  return absl::InvalidArgumentError(
      fmt::format("{}: {}", InputName(path), std::string(packed.status().message())));
}

// What to say about a word that is not JSON but was hardly meant as a string; otherwise empty.
std::string NearMiss(const std::string& word) {
  const std::string lower = absl::AsciiStrToLower(word);
  if (lower == "true" || lower == "false") return fmt::format("did you mean {}?", lower);
  if (lower == "null" || lower == "nil" || lower == "undefined" || word == "None") {
    return "did you mean null?";
  }
  if (word.size() > 1 && word.starts_with('\'') && word.ends_with('\'')) {
    return "JSON has no single quotes.";
  }
  // Such as 007, +1, .5, 0x10, NaN and an integer too large.
  char* end = nullptr;
  std::strtod(word.c_str(), &end);
  if (!word.empty() && *end == '\0') {
    return "it looks like a number, but those are written as 7, -0.5 or 1e9 and fit in 64 bits.";
  }
  return {};
}

}  // namespace

std::string PackString(std::string_view bytes) {
  Buffer buffer;
  msgpack::packer<Buffer> packer(buffer);
  const auto size = static_cast<uint32_t>(bytes.size());
  IsUtf8(bytes) ? packer.pack_str(size) : packer.pack_bin(size);
  buffer.bytes += bytes;
  return std::move(buffer.bytes);
}

std::string PackList(const std::vector<std::string>& packed_items) {
  Buffer buffer;
  msgpack::packer<Buffer>(buffer).pack_array(static_cast<uint32_t>(packed_items.size()));
  for (const std::string& item : packed_items) buffer.bytes += item;
  return std::move(buffer.bytes);
}

absl::StatusOr<std::string> PackJson(std::string_view json) {
  return Pack(json, Position::kLineAndColumn);
}

absl::StatusOr<std::string> PackJsonArrayLine(std::string_view line) {
  absl::StatusOr<std::string> packed = Pack(line, Position::kColumn);
  if (!packed.ok() && line.find("]\r[") != std::string_view::npos) {
    return absl::InvalidArgumentError("the lines end with a bare carriage return; use LF or CRLF");
  }
  if (!packed.ok() || line[line.find_first_not_of(" \t\r\n")] == '[') return packed;
  return absl::InvalidArgumentError("not a JSON array; put the arguments between [ and ]");
}

absl::StatusOr<std::string> ParseValue(const std::string& word) {
  if (word.starts_with('@')) return PackJsonFile(word.substr(1));
  absl::StatusOr<std::string> packed = PackJson(word);
  const std::string trimmed(absl::StripAsciiWhitespace(word));
  if (packed.ok() || trimmed.find_first_of("{[\"") == 0) return packed;

  const std::string advice = NearMiss(trimmed);
  if (advice.empty()) return PackString(word);
  return absl::InvalidArgumentError(fmt::format(
      "{0} is not a value: {1} For a string, write \"{0}\" with the quotes.", trimmed, advice));
}

}  // namespace luad::client
