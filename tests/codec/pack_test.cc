#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/codec/vm.h"

namespace luad::test {
namespace {

using testing::HasSubstr;

TEST(Pack, WritesTheShortestInteger) {
  Vm vm;
  EXPECT_EQ(vm.Eval("hex(pack(127)), hex(pack(128)), hex(pack(-32)), hex(pack(-33))"),
            "7f, cc80, e0, d0df");
  EXPECT_EQ(vm.Eval("hex(pack(math.mininteger)), hex(pack{math.maxinteger})"),
            "d38000000000000000, 91cf7fffffffffffffff");
}

TEST(Pack, KeepsWholeFloatsFloats) {
  Vm vm;
  EXPECT_EQ(vm.Eval("hex(pack(1.0))"), "cb3ff0000000000000");
  EXPECT_EQ(vm.Eval("copy(1.0), copy(-0.0), copy(1 / 0)"), "1.0, -0.0, inf");
  EXPECT_EQ(vm.Run("local nan = copy(0 / 0) return nan ~= nan"), "true");
}

TEST(Pack, WritesOnlyUtf8AsStr) {
  Vm vm;
  EXPECT_EQ(vm.Eval(R"(hex(pack""), hex(pack"é\0"), hex(pack"\xff"))"), "a0, a3c3a900, c401ff");
  // Overlong, a surrogate, past U+10FFFF, cut short.
  for (const std::string bytes :
       {R"(\xc0\x80)", R"(\xed\xa0\x80)", R"(\xf4\x90\x80\x80)", R"(\xe2\x82)"}) {
    EXPECT_EQ(vm.Eval("hex(pack'" + bytes + "'):sub(1, 2)"), "c4") << bytes;
  }
}

TEST(Pack, ChecksUtf8AcrossThePiecesOfALongString) {
  EXPECT_EQ(Vm().Run(R"(
    for before = 65528, 65540 do
      local head = ("a"):rep(before)
      assert(pack(head .. "😀" .. head):byte() == 0xdb)
      assert(pack(head .. "\xff" .. head):byte() == 0xc6)
    end
    return "ok")"),
            "ok");
}

TEST(Pack, MakesAnArrayOfKeysThatFillHalfTheSlots) {
  Vm vm;
  EXPECT_EQ(vm.Eval("hex(pack{1, nil, 3})"), "9301c003");
  EXPECT_EQ(vm.Eval("hex(pack{[2] = 7}), hex(pack{[3] = 7})"), "92c007, 810307");
  EXPECT_EQ(vm.Eval("hex(pack{[0] = 7}), hex(pack{[true] = 7}), hex(pack{})"),
            "810007, 81c307, 80");
  EXPECT_EQ(vm.Eval("copy{[math.maxinteger] = 7}[math.maxinteger]"), "7");
}

TEST(Pack, WidensTheHeaderOfALargeMap) {
  Vm vm;
  vm.Run("function map(n) local t = {} for i = 1, n do t[-i] = i end return t end");
  EXPECT_EQ(vm.Eval("hex(pack(map(15)):sub(1, 1)), hex(pack(map(16)):sub(1, 3)),"
                    "hex(pack(map(65536)):sub(1, 5))"),
            "8f, de0010, df00010000");
  EXPECT_EQ(vm.Run("local t = {a = map(16), b = map(65536)} return same(unpack(pack(t)), t)"),
            "true");
}

TEST(Pack, KeepsShapes) {
  Vm vm;
  EXPECT_EQ(vm.Eval(R"(hex(pack(unpack"\x90")), hex(pack(unpack"\x80")))"), "90, 80");
  EXPECT_EQ(vm.Eval(R"(hex(pack(unpack"\x81\x01\x07")))"), "810107");
  EXPECT_EQ(vm.Run("local t = copy{1} t[1] = nil return hex(pack(t))"), "90");
  EXPECT_EQ(vm.Eval("getmetatable(copy{a = 1}), getmetatable(copy{}), getmetatable(copy{[9] = 1})"),
            "nil, nil, nil");
}

TEST(Pack, LetsAReceiverAddKeysToAnArray) {
  EXPECT_EQ(Vm().Run("local t = copy{7} t[1000] = 8 return same(copy(t), {7, [1000] = 8})"),
            "true");
}

TEST(Pack, TurnsNullIntoNilOnlyForAWholeArgument) {
  Vm vm;
  EXPECT_EQ(vm.Eval("hex(pack_list()), hex(pack_list(nil, 2, json.null))"), "90, 93c002c0");
  EXPECT_EQ(vm.Eval("unpack_list(pack_list(nil, 2, json.null))"), "nil, 2, nil");
  EXPECT_EQ(vm.Eval("unpack_list(pack_list{1, nil, 3})[2] == json.null"), "true");
  EXPECT_EQ(vm.Eval("copy(json.null) == json.null"), "true");
}

TEST(Pack, RaisesForMoreArgumentsThanLuaCanHold) {
  EXPECT_THAT(Vm().Eval(R"(unpack_list("\xdd\x00\x10\x00\x00" .. ("\1"):rep(1 << 20)))"),
              HasSubstr("too many values"));
}

TEST(Pack, LeavesMetatablesBehind) {
  EXPECT_EQ(Vm().Run(R"(
    local t = copy(setmetatable({a = 1}, {__index = error, __pairs = error, __len = error}))
    return t.a, t.b, getmetatable(t))"),
            "1, nil, nil");
}

TEST(Pack, CarriesChannelsOnlyWhereAsked) {
  Vm vm;
  EXPECT_EQ(vm.Run("local t = copy{channel(1), {reply = channel(2)}}"
                   "return channel_number(t[1]), channel_number(t[2].reply)"),
            "1, 2");
  EXPECT_EQ(vm.Eval("pack{to = channel(1)}"), "value.to: a channel cannot be sent");
  EXPECT_EQ(vm.Eval("copy{io.stdout}"), "value[1]: a FILE* cannot be sent");
}

TEST(Pack, NamesThePath) {
  Vm vm;
  EXPECT_EQ(vm.Eval("pack_list({items = {1, 2, print}})"),
            "result 1.items[3]: a function cannot be sent");
  EXPECT_EQ(vm.Eval("pack_list(1, (coroutine.running()))"), "result 2: a coroutine cannot be sent");
  EXPECT_EQ(vm.Eval(R"(pack{["é \"\n\xff"] = {[1.5] = {[false] = print}}})"),
            R"(value["é \"\x0a\xff"][1.5][false]: a function cannot be sent)");
  EXPECT_EQ(vm.Eval("pack{a = {[{}] = 1}}"), "value.a: a table cannot be sent as a key");
  EXPECT_EQ(vm.Eval("pack{[json.null] = 1}"), "value: json.null cannot be sent as a key");
}

TEST(Pack, ShortensLongKeysAndPaths) {
  Vm vm;
  EXPECT_EQ(vm.Eval("pack{[('k'):rep(1000)] = print}"),
            "value[\"" + std::string(40, 'k') + "...\"]: a function cannot be sent");
  vm.Run(
      "function path(n) local t = print for i = n, 1, -1 do t = {['k' .. i] = t} end "
      "return t end");
  EXPECT_EQ(vm.Eval("pack(path(10))"),
            "value.k1.k2.k3.k4.k5.k6.k7.k8.k9.k10: a function cannot be sent");
  EXPECT_EQ(vm.Eval("pack(path(23))"),
            "value.k1.k2.k3.k4.k5<13 more>.k19.k20.k21.k22.k23: a function cannot be sent");
}

TEST(Pack, RefusesCyclesButNotSharing) {
  Vm vm;
  EXPECT_EQ(vm.Run("local t = {} t.t = t return pack_list(t)"),
            "result 1.t: a table that contains itself (a cycle) cannot be sent");
  EXPECT_EQ(vm.Run("local x = {1} local t = copy{x, x} return same(t, {x, x}), t[1] == t[2]"),
            "true, false");
}

TEST(Pack, StopsAtTheLimitOfDepth) {
  Vm vm;
  EXPECT_EQ(vm.Eval("same(unpack_list(pack_list(nest(128))), nest(128))"), "true");
  EXPECT_THAT(vm.Eval("pack(nest(129))"), HasSubstr("nested deeper than the limit of 128 levels"));
}

TEST(Pack, StopsAtTheLimitOfBytes) {
  Vm vm({.bytes = 100});
  EXPECT_EQ(vm.Eval("#pack(('x'):rep(98))"), "100");
  EXPECT_EQ(vm.Eval("pack(('x'):rep(99))"), "value: larger than the limit of 100 bytes");
  EXPECT_EQ(vm.Eval("pack_list(('x'):rep(60), ('x'):rep(60))"),
            "results: larger than the limit of 100 bytes");
  EXPECT_EQ(vm.Run("local t = {} for _ = 1, 100 do t = {t, t} end return pack(t)"),
            "value: larger than the limit of 100 bytes");
}

}  // namespace
}  // namespace luad::test
