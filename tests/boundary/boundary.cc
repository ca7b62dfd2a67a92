#include "tests/boundary/boundary.h"

#include <fmt/core.h>

#include <cmath>

#include "common/utf8.h"

namespace luad::test {
namespace {

using enum Tree::Kind;

constexpr int kPlainDepth = 30;
constexpr int64_t kExactBound = int64_t{1} << 53;

bool WritePlain(const Tree& tree, int levels_left, PlainValue& plain) {
  switch (tree.kind) {
    case kNull:
      plain.set_null_value(google::protobuf::NULL_VALUE);
      return true;
    case kBoolean:
      plain.set_bool_value(tree.integer != 0);
      return true;
    case kInteger:
      plain.set_number_value(static_cast<double>(tree.integer));
      return tree.integer > -kExactBound && tree.integer < kExactBound;
    case kFloat:
      plain.set_number_value(tree.number);
      return std::isfinite(tree.number);
    case kString:
      plain.set_string_value(tree.text);
      return IsUtf8(tree.text);
    case kArray:
      plain.mutable_list_value();
      for (const Tree& item : tree.items) {
        if (!WritePlain(item, levels_left - 1, *plain.mutable_list_value()->add_values())) {
          return false;
        }
      }
      return levels_left > 0;
    case kMap:
      auto& fields = *plain.mutable_struct_value()->mutable_fields();
      for (size_t i = 0; i < tree.items.size(); ++i) {
        const std::optional<std::string> key = KeyAsText(tree.keys[i]);
        if (!key || fields.contains(*key)) return false;
        if (!WritePlain(tree.items[i], levels_left - 1, fields[*key])) return false;
      }
      return levels_left > 0;
  }
  return false;
}

// With every number as a float.
Tree ReadPlain(const PlainValue& plain) {
  if (plain.has_null_value()) return {};
  if (plain.has_bool_value()) return {.kind = kBoolean, .integer = plain.bool_value() ? 1 : 0};
  if (plain.has_number_value()) return {.kind = kFloat, .number = plain.number_value()};
  if (plain.has_string_value()) return {.kind = kString, .text = plain.string_value()};
  if (!plain.has_list_value() && !plain.has_struct_value()) throw std::runtime_error("no value");
  Tree table = {.kind = plain.has_list_value() ? kArray : kMap};
  for (const PlainValue& item : plain.list_value().values()) table.items.push_back(ReadPlain(item));
  for (const auto& field : plain.struct_value().fields()) {
    table.keys.push_back({.kind = kString, .text = field.first});
    table.items.push_back(ReadPlain(field.second));
  }
  return table;
}

// False if a number may have been rounded.
bool MakeIntegers(Tree& tree) {
  for (Tree& item : tree.items) {
    if (!MakeIntegers(item)) return false;
  }
  if (tree.kind != kFloat) return true;
  if (std::abs(tree.number) >= kExactBound) return false;
  if (tree.number == std::trunc(tree.number) && !(tree.number == 0 && std::signbit(tree.number))) {
    tree = {.kind = kInteger, .integer = static_cast<int64_t>(tree.number)};
  }
  return true;
}

Tree Read(std::string_view packed) { return ReadPacked(packed, ValueLimits().depth + 1).value(); }

}  // namespace

std::string DescribePacked(std::string_view packed) { return Describe(Read(packed)); }

std::vector<std::string> DescribeEach(std::string_view packed_list) {
  std::vector<std::string> texts;
  for (const Tree& item : Read(packed_list).items) texts.push_back(Describe(item));
  return texts;
}

std::string DescribePlain(const PlainValue& plain) { return Describe(ReadPlain(plain)); }

std::optional<std::string> KeyAsText(const Tree& key) {
  if (key.kind == kString && IsUtf8(key.text)) return key.text;
  if (key.kind == kInteger) return std::to_string(key.integer);
  if (key.kind == kFloat && std::isfinite(key.number)) return fmt::format("{}", key.number);
  return std::nullopt;
}

std::optional<PlainValue> ToPlain(const Tree& tree) {
  PlainValue plain;
  return WritePlain(tree, kPlainDepth, plain) ? std::optional(plain) : std::nullopt;
}

std::optional<Tree> FromPlain(const PlainValue& plain) {
  Tree tree = ReadPlain(plain);
  return MakeIntegers(tree) ? std::optional(tree) : std::nullopt;
}

BoundaryTest::BoundaryTest() : daemon({.flags = {"--lua-path", LUAD_SOURCE_DIR "/tests/codec"}}) {
  for (int seed = 1; seed <= kSamples; ++seed) {
    const std::string packed = vm.Eval(fmt::format("pack(generator.sample({}))", seed));
    samples.push_back({seed, packed, Read(packed)});
  }
  Connect();
}

void BoundaryTest::Connect() {
  client = Must(client::Client::Create({.address = daemon.address(), .token = daemon.token()}));
}

void BoundaryTest::RestartDaemon() {
  client.reset();
  daemon.Restart();
  Connect();
}

std::string BoundaryTest::Eval(const std::string& source) const {
  v1::ScriptRequest request;
  request.set_source(source);
  request.set_packed(true);
  const v1::EvalResponse reply = Must(client->Eval(request));
  if (reply.has_error()) throw std::runtime_error(reply.error().message());
  return reply.packed_results();
}

}  // namespace luad::test
