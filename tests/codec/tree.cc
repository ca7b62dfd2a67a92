#include "tests/codec/tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>
#include <set>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "common/utf8.h"

namespace luad::test {
namespace {

using enum Tree::Kind;

// False for what cannot be a key. A whole float becomes an integer, as it does in a table.
bool MakeKey(Tree& key) {
  if (key.kind != kFloat) return key.kind != kNull && !key.is_table();
  if (std::trunc(key.number) == key.number && key.number >= -0x1p63 && key.number < 0x1p63) {
    key = {.kind = kInteger, .integer = static_cast<int64_t>(key.number)};
  }
  return !std::isnan(key.number);
}

// A visitor for msgpack::parse, which fixes the names of its members.
class Builder : public msgpack::null_visitor {
 public:
  explicit Builder(size_t depth) : depth_(depth) {}

  Tree Take() { return std::move(open_.front().items.front()); }

  bool visit_nil() { return Add({}); }
  bool visit_boolean(bool value) { return Add({.kind = kBoolean, .integer = value ? 1 : 0}); }
  bool visit_negative_integer(int64_t value) { return Add({.kind = kInteger, .integer = value}); }
  bool visit_positive_integer(uint64_t value) {
    return std::in_range<int64_t>(value) && visit_negative_integer(static_cast<int64_t>(value));
  }
  bool visit_float32(float value) { return visit_float64(value); }
  bool visit_float64(double value) { return Add({.kind = kFloat, .number = value}); }
  bool visit_str(const char* data, uint32_t size) {
    return IsUtf8({data, size}) && visit_bin(data, size);
  }
  bool visit_bin(const char* data, uint32_t size) {
    return Add({.kind = kString, .text = {data, data + size}});
  }
  static bool visit_ext(const char* /*data*/, uint32_t /*size*/) { return false; }

  bool start_array(uint32_t /*size*/) { return Open(kArray); }
  bool end_array() { return Close(); }
  bool start_map(uint32_t /*size*/) { return Open(kMap); }

  bool end_map_key() {
    Tree& map = open_.back();
    map.keys.push_back(std::move(map.items.back()));
    map.items.pop_back();
    return MakeKey(map.keys.back());
  }

  bool end_map() {
    std::set<std::string> distinct;
    for (const Tree& key : open_.back().keys) distinct.insert(Describe(key));
    return distinct.size() == open_.back().keys.size() && Close();
  }

 private:
  bool Add(Tree tree) {
    open_.back().items.push_back(std::move(tree));
    return true;
  }

  bool Open(Tree::Kind kind) {
    open_.push_back({.kind = kind});
    return open_.size() - 1 <= depth_;
  }

  bool Close() {
    Tree tree = std::move(open_.back());
    open_.pop_back();
    return Add(std::move(tree));
  }

  size_t depth_;
  std::vector<Tree> open_{1};  // The first holds the result.
};

}  // namespace

std::optional<Tree> ReadPacked(std::string_view packed, int depth) {
  Builder builder(depth);
  size_t offset = 0;
  if (!msgpack::parse(packed.data(), packed.size(), offset, builder) || offset != packed.size()) {
    return std::nullopt;
  }
  return builder.Take();
}

std::string Describe(const Tree& tree) {
  if (tree.kind == kNull) return "null";
  if (tree.kind == kBoolean) return tree.integer != 0 ? "true" : "false";
  if (tree.kind == kInteger) return std::to_string(tree.integer);
  if (tree.kind == kFloat) return std::isnan(tree.number) ? "nan" : fmt::format("{}f", tree.number);
  if (tree.kind == kString) return '"' + absl::CEscape(tree.text) + '"';

  std::vector<std::string> parts;
  parts.reserve(tree.items.size());
  for (size_t i = 0; i < tree.items.size(); ++i) {
    parts.push_back((tree.kind == kMap ? Describe(tree.keys[i]) + ": " : "") +
                    Describe(tree.items[i]));
  }
  if (tree.kind == kArray) return '[' + absl::StrJoin(parts, ", ") + ']';
  std::ranges::sort(parts);
  return '{' + absl::StrJoin(parts, ", ") + '}';
}

}  // namespace luad::test
