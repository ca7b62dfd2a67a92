#include "client/value_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <limits>
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>
#include <span>
#include <utility>
#include <variant>

#include "client/lua_lexer.h"
#include "client/text.h"

namespace luad::client {
namespace {

enum class Notation : uint8_t { kJson, kLua };

// Keys sort as this does: numbers, then strings, then the rest. A long double holds every integer
// and every float exactly.
using SortKey = std::variant<long double, std::string_view, bool>;

// Writes a value as the parser walks it, with no tree between. An event returns false for what the
// notation cannot hold, which stops the parser.
class Writer : public msgpack::null_visitor {
 public:
  explicit Writer(Notation notation) : json_(notation == Notation::kJson) {}

  std::string TakeText() { return std::move(out_); }

  bool visit_nil() { return Scalar(false, json_ ? "null" : "json.null"); }
  bool visit_boolean(bool value) { return Scalar(value, value ? "true" : "false"); }
  bool visit_positive_integer(uint64_t value) { return Integer(value); }

  bool visit_negative_integer(int64_t value) {
    // Lua reads its digits as a float.
    if (!json_ && value == std::numeric_limits<int64_t>::min()) {
      return Scalar(static_cast<long double>(value), "math.mininteger");
    }
    return Integer(value);
  }

  bool visit_float32(float value) { return visit_float64(value); }

  bool visit_float64(double value) {
    if (std::isnan(value)) return !json_ && Scalar(false, "0/0");
    const long double key = value;
    if (std::isinf(value)) return !json_ && Scalar(key, value > 0 ? "math.huge" : "-math.huge");
    std::string text = fmt::format("{}", value);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    return Scalar(key, text);
  }

  bool visit_str(const char* data, uint32_t size) {
    const std::string_view bytes(data, size);
    last_scalar_ = bytes;
    if (json_) return AppendJsonString(bytes, out_);
    AppendLuaString(bytes, out_);
    return true;
  }

  bool visit_bin(const char* data, uint32_t size) { return visit_str(data, size); }
  static bool visit_ext(const char* /*data*/, uint32_t /*size*/) { return false; }

  bool start_array(uint32_t size) {
    in_empty_array_ = size == 0;
    out_ += json_ ? "[" : (in_empty_array_ ? "json.array({" : "{");
    return true;
  }

  bool end_array_item() {
    out_ += separator();
    return true;
  }

  bool end_array() {
    const bool empty = std::exchange(in_empty_array_, false);
    if (!empty) out_.erase(out_.size() - separator().size());
    return Scalar(false, json_ ? "]" : (empty ? "})" : "}"));
  }

  bool start_map(uint32_t /*size*/) {
    out_ += '{';
    maps_.push_back({out_.size(), entries_.size()});
    return true;
  }

  bool start_map_key() {
    entries_.push_back({.key = false, .start = out_.size(), .size = 0});
    if (!json_) out_ += '[';
    return true;
  }

  bool end_map_key() {
    Entry& entry = entries_.back();
    entry.key = last_scalar_;
    const auto* string = std::get_if<std::string_view>(&entry.key);
    if (json_) {
      out_ += ':';
      return string != nullptr;
    }
    if (string != nullptr && IsLuaName(*string)) {
      out_.resize(entry.start);
      out_ += *string;
    } else {
      out_ += ']';
    }
    out_ += " = ";
    return true;
  }

  bool end_map_value() {
    entries_.back().size = out_.size() - entries_.back().start;
    return true;
  }

  // The entries were written as they came. Writes them again, in order and with separators.
  bool end_map() {
    const Map map = maps_.back();
    maps_.pop_back();
    const auto first = entries_.begin() + static_cast<ptrdiff_t>(map.first_entry);
    std::sort(first, entries_.end(), [](const Entry& a, const Entry& b) { return a.key < b.key; });
    unsorted_.assign(out_, map.start);
    out_.resize(map.start);
    for (auto entry = first; entry != entries_.end(); ++entry) {
      if (entry != first) out_ += separator();
      out_.append(unsorted_, entry->start - map.start, entry->size);
    }
    const bool needs_mark = !json_ && ReadsAsArray({first, entries_.end()});
    if (needs_mark) out_.insert(map.start - 1, "json.object(");
    entries_.erase(first, entries_.end());
    return Scalar(false, needs_mark ? "})" : "}");
  }

 private:
  struct Map {
    size_t start;  // In out_.
    size_t first_entry;
  };

  struct Entry {
    SortKey key;
    size_t start;  // In out_.
    size_t size;
  };

  // The rule of docs/values.md: only positive integers, which fill at least half the slots.
  static bool ReadsAsArray(std::span<const Entry> entries) {
    return !entries.empty() && std::ranges::all_of(entries, [&](const Entry& entry) {
      const auto* key = std::get_if<long double>(&entry.key);
      return key != nullptr && *key >= 1 && *key <= 2 * entries.size() && *key == std::floor(*key);
    });
  }

  [[nodiscard]] std::string_view separator() const { return json_ ? "," : ", "; }

  bool Scalar(const SortKey& key, std::string_view text) {
    last_scalar_ = key;
    out_ += text;
    return true;
  }

  template <typename Int>
  bool Integer(Int value) {
    return Scalar(static_cast<long double>(value), std::to_string(value));
  }

  const bool json_;
  std::string out_;
  std::string unsorted_;
  SortKey last_scalar_;
  bool in_empty_array_ = false;
  std::vector<Map> maps_;       // Those that are open, innermost last.
  std::vector<Entry> entries_;  // Theirs, in the same order.
};

// Stops the parser after an array's header.
struct HeaderReader : msgpack::null_visitor {
  bool start_array(uint32_t count) {
    size = count;
    return false;
  }
  static bool start_map(uint32_t /*count*/) { return false; }

  int64_t size = -1;
};

absl::Status Malformed() { return absl::DataLossError("the daemon sent a malformed value"); }

}  // namespace

absl::StatusOr<FormattedValue> FormatValue(std::string_view packed) {
  for (const Notation notation : {Notation::kJson, Notation::kLua}) {
    Writer writer(notation);
    size_t offset = 0;
    if (msgpack::parse(packed.data(), packed.size(), offset, writer) && offset == packed.size()) {
      return FormattedValue{writer.TakeText(), notation == Notation::kJson};
    }
  }
  return Malformed();
}

absl::StatusOr<std::vector<std::string_view>> SplitList(std::string_view packed) {
  HeaderReader header;
  msgpack::parse(packed.data(), packed.size(), header);
  if (header.size < 0) return Malformed();
  // An array's header is 0xDC and two bytes, 0xDD and four, or a single byte.
  size_t offset = packed.front() == '\xDC' ? 3 : (packed.front() == '\xDD' ? 5 : 1);

  std::vector<std::string_view> items;
  for (int64_t i = 0; i < header.size; ++i) {
    const size_t start = offset;
    msgpack::null_visitor skip;
    if (!msgpack::parse(packed.data(), packed.size(), offset, skip)) return Malformed();
    items.push_back(packed.substr(start, offset - start));
  }
  if (offset != packed.size()) return Malformed();
  return items;
}

}  // namespace luad::client
