#include <gtest/gtest.h>

#include <string_view>

#include "tests/codec/vm.h"

namespace luad::test {
namespace {

// value(depth, for_json) is a random value that comes back equal: its arrays have no holes.
constexpr std::string_view kGenerator = R"lua(
  math.randomseed(20)
  local random = math.random
  local pieces = {"a", "bc", " ", "\"", "\\", "\n", "\0", "\x1f", "\x7f", "/", "é", "語", "😀",
                  "longer words"}

  local function text(for_json)
    local parts = {}
    for i = 1, random(0, random(20) == 1 and 200 or 6) do parts[i] = pieces[random(#pieces)] end
    if not for_json and random(4) == 1 then parts[#parts + 1] = string.char(random(128, 255)) end
    return table.concat(parts)
  end

  local function scalar(for_json)
    local kind = random(7)
    if kind == 1 then return random(2) == 1 end
    if kind == 2 then return random(0) // (1 << random(0, 62)) end
    if kind == 3 then return random(-1000, 1000) / 8 end
    if kind > 4 then return text(for_json) end
    local float = string.unpack("d", string.pack("j", random(0)))
    return math.abs(float) < math.huge and float or -0.0
  end

  function value(depth, for_json)
    local kind = depth > 0 and random(5) or 5
    if kind == 5 then return random(10) == 1 and json.null or scalar(for_json) end
    local t = kind == 1 and json.object() or {}
    for i = 1, random(0, depth == 1 and random(10) == 1 and 100 or 5) do
      local key = i
      if kind <= 2 then
        if for_json then key = text(true) else key = scalar() end
      end
      t[key] = value(depth - 1, for_json)
    end
    return kind == 2 and json.object(t) or t
  end

  function damage(bytes)
    local at = random(#bytes)
    return bytes:sub(1, at - 1) .. string.char(random(0, 255)) .. bytes:sub(at + random(0, 1))
  end
)lua";

class Property : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(vm_.Run(kGenerator), ""); }

  // Runs `body` many times; it fails by raising.
  void Check(int runs, const std::string& body) {
    EXPECT_EQ(vm_.Run("for _ = 1, " + std::to_string(runs) + " do " + body + " end return 'ok'"),
              "ok");
  }

 private:
  Vm vm_;
};

TEST_F(Property, PackedValuesComeBack) {
  Check(1000, R"(
    local v = value(4)
    local packed = pack(v)
    local back = unpack(packed)
    assert(same(back, v) and #pack(back) == #packed, hex(packed)))");
}

TEST_F(Property, JsonComesBackAsTheSameText) {
  Check(1000, R"(
    local v = value(4, true)
    local text = json.encode(v)
    local back = json.decode(text)
    assert(same(back, v) and json.encode(back) == text and json.encode(copy(v)) == text, text))");
}

TEST_F(Property, KeysAreSortedByTheirBytes) {
  Check(300, R"(
    local t, keys = {}, {}
    for _ = 1, 200 do
      local key = value(0, true)
      if type(key) == "string" and not t[key] then t[key], keys[#keys + 1] = 0, key end
    end
    table.sort(keys)
    for i, key in ipairs(keys) do keys[i] = json.encode(key) .. ":0" end
    assert(json.encode(t) == "{" .. table.concat(keys, ",") .. "}", json.encode(t)))");
}

TEST_F(Property, PackedBytesCutAnywhereAreRefused) {
  Check(50, R"(
    local packed = pack(value(2))
    for size = 0, #packed - 1 do
      local ok, problem = pcall(unpack, packed:sub(1, size))
      if ok or not problem:find("cut short") then error(hex(packed:sub(1, size))) end
    end)");
}

TEST_F(Property, JsonCutAnywhereIsRefused) {
  Check(50, R"(
    local text = json.encode{value(2, true)}
    for size = 0, #text - 1 do
      local ok, problem = pcall(json.decode, text:sub(1, size))
      assert(not ok and problem:find(" at line 1, column "), text:sub(1, size))
    end)");
}

TEST_F(Property, DamagedPackedBytesAreRefusedOrHoldAValue) {
  Check(3000, R"(
    local bytes = damage(pack(value(2)))
    local ok, v = pcall(unpack, bytes)
    assert(ok and same(copy(v), v) or v:find("^value") and utf8.len(v), hex(bytes)))");
}

TEST_F(Property, DamagedJsonIsRefusedOrHoldsAValue) {
  Check(3000, R"(
    local text = damage(json.encode(value(2, true)))
    local ok, v = pcall(json.decode, text)
    assert(ok and same(json.decode(json.encode(v)), v) or v:find(" at line ") and utf8.len(v),
           text))");
}

}  // namespace
}  // namespace luad::test
