#include <gtest/gtest.h>

#include <string>

#include "tests/codec/vm.h"

namespace luad::test {
namespace {

class Property : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(vm_.Run("math.randomseed(20) value, damage = generator.value, generator.damage"), "");
  }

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
