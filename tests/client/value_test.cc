#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "client/text.h"
#include "client/value_format.h"
#include "client/value_parser.h"
#include "tests/client/testing.h"
#include "tests/support/temp_dir.h"

namespace luad::client {
namespace {

using namespace std::string_literals;

std::string Format(const std::string& packed) { return FormatValue(packed).value().text; }

// A VALUE as it is printed again, or its error.
std::string Echo(const std::string& word) {
  const auto packed = ParseValue(word);
  return packed.ok() ? Format(*packed) : ErrorOf(packed);
}

TEST(Value, PacksTheSmallestForm) {
  EXPECT_EQ(PackJson(R"({"a":[1,-1,null,true]})").value(), "\x81\xA1\x61\x94\x01\xFF\xC0\xC3");
  EXPECT_EQ(PackJson("1.0").value(), "\xCB\x3F\xF0\0\0\0\0\0\0"s);
  EXPECT_EQ(PackString("\xFF"), "\xC4\x01\xFF");
}

TEST(Value, JsonComesBackUnchanged) {
  for (const char* json :
       {"null", "false", "0", "1.0", "-0.0", "0.30000000000000004", "1e+100", "9007199254740993",
        "9223372036854775807", "-9223372036854775808", "[]", "{}", R"({"a":[],"b":{}})",
        "[1,null,[[],3]]", R"("é\n\"\\\u0000\u001b\u009b")"}) {
    EXPECT_EQ(Echo(json), json);
  }
}

TEST(Value, IsPrintedCompactWithSortedKeys) {
  EXPECT_EQ(Echo(R"( {"b": {"z": 1, "y": 2e0}, "a b": 3, "a": "\ud83d\ude00"} )"),
            R"({"a":"😀","a b":3,"b":{"y":2.0,"z":1}})");
}

TEST(Value, BareWordIsAString) {
  for (const std::string word :
       {"hello", "two words", "", "none", "1.2.3", "2027-01-02", "10s", "-", "nullable", "it's"}) {
    EXPECT_EQ(Echo(word), '"' + word + '"');
  }
  EXPECT_EQ(Echo("caf\xE9"), R"("caf\xE9")");
}

TEST(Value, NearMissSaysWhatWasMeant) {
  const std::map<std::string, std::string> cases = {
      {"False", "did you mean false?"}, {"TRUE", "did you mean true?"},
      {"None", "did you mean null?"},   {"nil", "did you mean null?"},
      {"NULL", "did you mean null?"},   {"'a'", "no single quotes"},
      {"NaN", "looks like a number"},   {"-Infinity", "looks like a number"},
      {"007", "looks like a number"},   {".5", "looks like a number"},
      {"+1", "looks like a number"},    {"0x10", "looks like a number"},
      {"1e999", "looks like a number"}, {"9223372036854775808", "fit in 64 bits"}};
  for (const auto& [word, advice] : cases) {
    EXPECT_THAT(ErrorOf(ParseValue(word)), HasSubstr(advice)) << word;
  }
}

TEST(Value, BrokenJsonIsAnErrorWithItsPlace) {
  EXPECT_EQ(
      Echo("{\"a\": 1,\n \"b\" 2}"),
      "bad JSON at line 2, column 6: missing a colon after a name of object member, near '2}'");
  EXPECT_THAT(Echo("[9223372036854775808]"), HasSubstr("does not fit in 64 bits"));
  for (const std::string& word :
       {"{a: 1}"s, " [1,"s, "\"open"s, "[1] 2"s, "[True]"s, "[1e-999]"s, "\"\xFF\""s,
        R"("\udc00")"s, "[1]\0"s, std::string(99'999, '[')}) {
    EXPECT_THAT(ErrorOf(ParseValue(word)), HasSubstr("bad JSON at line 1")) << word;
  }
}

TEST(Value, FileHoldsStrictJson) {
  test::TempDir dir;
  EXPECT_EQ(Echo("@" + dir.Write("a", "\xEF\xBB\xBF{\r\n\"a\": 1\r\n}\r\n")), R"({"a":1})");
  EXPECT_THAT(Echo("@" + dir.Write("b", "word")), HasSubstr("/b: bad JSON at line 1"));
  EXPECT_THAT(Echo("@" + dir.Write("c", "\xFF\xFE\x31\0"s)), HasSubstr("/c: is UTF-16"));
  EXPECT_THAT(Echo("@" + dir.Path("d")), HasSubstr("/d: No such file"));
}

TEST(Value, IsALuaLiteralWhereJsonWouldChangeIt) {
  const std::map<std::string, std::string> cases = {
      {"\xA1\xFF", R"("\xFF")"},
      {"\xCB\x7F\xF8\0\0\0\0\0\0"s, "0/0"},
      {"\x92\xCA\x7F\x80\0\0\xCA\xFF\x80\0\0"s, "{math.huge, -math.huge}"},
      {"\x85\xA3\x65nd\x01\xA1x\x02\x0A\x03\x09\x04\xC3\x05",
       R"({[9] = 4, [10] = 3, ["end"] = 1, x = 2, [true] = 5})"},
      {"\x95\xC0\x90\x80\xD3\x80\0\0\0\0\0\0\0\xC4\x01\xFE"s,
       R"({json.null, json.array({}), {}, math.mininteger, "\xFE"})"}};
  for (const auto& [packed, literal] : cases) {
    EXPECT_EQ(Format(packed), literal);
    EXPECT_FALSE(FormatValue(packed)->is_json);
  }
}

TEST(Value, MalformedPackedFormIsAnError) {
  for (const std::string& packed :
       {""s, "\x92\x01"s, "\x90\x02"s, "\xC1"s, "\xDD\xFF\xFF\xFF\xFF"s}) {
    EXPECT_FALSE(FormatValue(packed).ok());
    EXPECT_FALSE(SplitList(packed).ok());
  }
  EXPECT_FALSE(SplitList("\x81\x01\x90").ok());
}

TEST(Value, ListSplitsIntoItsItems) {
  for (const size_t size : {0, 1, 15, 16, 70'000}) {
    const std::vector<std::string> items(size, "\x92\x01\x90");
    const std::string list = PackList(items);
    const auto split = SplitList(list).value();
    EXPECT_TRUE(std::equal(split.begin(), split.end(), items.begin(), items.end())) << size;
  }
}

// Random JSON, spelled as FormatValue spells it.
std::string RandomJson(Random& random, int depth) {
  std::string json;
  switch (random.Below(depth == 0 ? 3 : 5)) {
    case 0:
      return std::to_string(static_cast<int64_t>(random.Bits()) >> random.Below(64));
    case 1:
      AppendJsonString(random.Bytes(40), json);
      return json;
    case 2:
      return random.Pick(std::vector{"null", "true", "false", "0.1", "-2.0"});
    case 3:
      for (size_t n = random.Below(20); n > 0; --n) json += "," + RandomJson(random, depth - 1);
      return "[" + json.erase(0, 1) + "]";
    default:
      for (size_t key = 10 + random.Below(30); key < 35; key += 1 + random.Below(9)) {
        json += fmt::format(R"(,"{}":{})", key, RandomJson(random, depth - 1));
      }
      return "{" + json.erase(0, 1) + "}";
  }
}

TEST(ValueProperty, JsonRoundTrips) {
  Random random;
  for (int i = 0; i < 500; ++i) {
    const std::string json = RandomJson(random, 3);
    ASSERT_EQ(Echo(json), json);
  }
}

TEST(ValueProperty, FloatsKeepEveryBit) {
  Random random;
  for (int i = 0; i < 20'000; ++i) {
    const uint64_t bits = random.Bits();
    if (!std::isfinite(std::bit_cast<double>(bits))) continue;
    std::string packed = "\xCB";
    for (int shift = 56; shift >= 0; shift -= 8) packed += static_cast<char>(bits >> shift);
    ASSERT_EQ(PackJson(Format(packed)).value(), packed) << Format(packed);
  }
}

TEST(ValueProperty, LuaReadsAStringLiteralAsItsBytes) {
  Random random;
  const LuaState lua = NewLuaState();
  for (int i = 0; i < 2000; ++i) {
    const std::string bytes = random.Bytes(30) + "\xFF\xC2\x9B";
    ASSERT_EQ(luaL_dostring(lua.get(), ("return " + Format(PackString(bytes))).c_str()), LUA_OK);
    ASSERT_EQ(std::string(lua_tostring(lua.get(), -1), lua_rawlen(lua.get(), -1)), bytes);
    lua_settop(lua.get(), 0);
  }
}

TEST(ValueProperty, DamagedInputGivesAValueOrAnError) {
  Random random;
  for (int i = 0; i < 2000; ++i) {
    std::string json = RandomJson(random, 2);
    std::string packed = PackJson(json).value();
    json[random.Below(json.size())] = static_cast<char>(random.Bits());
    packed[random.Below(packed.size())] = static_cast<char>(random.Bits());
    if (const auto parsed = PackJson(json); parsed.ok()) {
      ASSERT_TRUE(FormatValue(*parsed)->is_json) << json;
    }
    if (const auto value = FormatValue(packed); value.ok()) {
      ASSERT_EQ(Printable(value->text), value->text);
    }
  }
}

}  // namespace
}  // namespace luad::client
