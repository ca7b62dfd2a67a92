#include "luad/packed.h"

#include <gtest/gtest.h>

#include <string>

#include "tests/codec/vm.h"

namespace luad::test {
namespace {

std::string Refusal(const char* hex) {
  std::string packed;
  for (const char* digits = hex; *digits != '\0'; digits += 2) {
    packed += static_cast<char>(std::stoi(std::string(digits, 2), nullptr, 16));
  }
  const absl::Status status = ValidatePacked(packed, "value", {});
  EXPECT_TRUE(status.ok() || absl::IsInvalidArgument(status)) << status;
  return std::string(status.message());
}

TEST(ValidatePacked, AcceptsEveryEncodingOfAValue) {
  Vm vm;
  EXPECT_EQ(vm.Eval(R"(unpack_list("\xdc\0\8" ..
      "\xcd\0\1" .. "\xce\0\0\0\2" .. "\xd1\xff\xfd" .. "\xd2\xff\xff\xff\xfc" ..
      "\xca\x3f\xc0\0\0" .. "\xdb\0\0\0\1a" .. "\xc5\0\1b" .. "\xc2"))"),
            "1, 2, -3, -4, 1.5, a, b, false");
  EXPECT_EQ(vm.Eval(R"(unpack"\xdf\0\0\0\1\xa1k\xdd\0\0\0\1\7".k[1])"), "7");
}

TEST(ValidatePacked, RefusesWhatLuaCannotHold) {
  EXPECT_EQ(Refusal("81a1619201cf8000000000000000"),
            "value.a[2]: an integer above 2^63 - 1 cannot be sent");
  for (const char* extension : {"d40000", "d60100000000", "d6ff00000000", "c70005"}) {
    EXPECT_EQ(Refusal(extension), "value: a MessagePack extension type cannot be sent");
  }
  EXPECT_EQ(Refusal("81c001"), "value: nil cannot be sent as a key");
  EXPECT_EQ(Refusal("81ca7fc0000001"), "value: NaN cannot be sent as a key");
  EXPECT_EQ(Refusal("819001"), "value: a table cannot be sent as a key");
}

TEST(ValidatePacked, RefusesKeysThatLuaTakesForTheSame) {
  EXPECT_EQ(Refusal("8201c0cb3ff0000000000000c0"), "value: the key 1 appears twice");
  EXPECT_EQ(Refusal("8200c0ca80000000c0"), "value: the key 0 appears twice");
  EXPECT_EQ(Refusal("9183a161c0a162c0c40161c0"), "value[1]: the key \"a\" appears twice");
  EXPECT_EQ(Refusal("8301c0a131c0c3c0"), "");
  EXPECT_EQ(Refusal("82a16181a162c0a16281a161c0"), "");
  // 2^63 is a float that no integer equals.
  EXPECT_EQ(Refusal("82cf7fffffffffffffffc0ca5f000000c0"), "");
}

TEST(ValidatePacked, FindsARepeatedKeyInALargeMap) {
  EXPECT_EQ(Vm().Run(R"(
    local parts = {"\xde" .. string.pack(">I2", 10001)}
    for i = 1, 10000 do parts[i + 1] = pack(i) .. "\0" end
    return unpack(table.concat(parts) .. pack(77) .. "\0"))"),
            "value: the key 77 appears twice");
}

TEST(ValidatePacked, RefusesBrokenMessagePack) {
  EXPECT_EQ(Refusal("0101"), "value: extra bytes follow the MessagePack value");
  EXPECT_EQ(Refusal("91c1"), "value[1]: the byte 0xc1 is not MessagePack");
  EXPECT_EQ(Refusal("a1ff"), "value: a MessagePack str is not UTF-8; send such bytes as bin");
  for (const char* cut : {"", "ddffffffff01", "dfffffffff0101", "dbffffffff61", "cb00"}) {
    EXPECT_EQ(Refusal(cut), "value: the MessagePack is cut short") << cut;
  }
}

TEST(ValidatePacked, NamesTheLimit) {
  const ValueLimits limits = {.bytes = 4, .depth = 2};
  EXPECT_EQ(ValidatePacked("\x91\x92\1\2", "value", limits), absl::OkStatus());
  EXPECT_EQ(ValidatePacked("\x94\1\2\3\4", "value", limits),
            absl::ResourceExhaustedError("value: larger than the limit of 4 bytes"));
  EXPECT_EQ(ValidatePacked("\x91\x91\x90", "value", limits),
            absl::ResourceExhaustedError("value[1][1]: nested deeper than the limit of 2 levels"));
}

TEST(ValidatePackedList, CountsBytesForTheWholeAndDepthForEachItem) {
  const ValueLimits limits = {.bytes = 4, .depth = 2};
  EXPECT_EQ(ValidatePackedList("\x91\x91\x90", "argument", limits), absl::OkStatus());
  EXPECT_EQ(ValidatePackedList("\x94\1\2\3\4", "argument", limits),
            absl::ResourceExhaustedError("arguments: larger than the limit of 4 bytes"));
}

TEST(ValidatePackedList, NamesThePosition) {
  EXPECT_EQ(ValidatePackedList("\x92\1\x81\xa1x\xc1", "argument", {}),
            absl::InvalidArgumentError("argument 2.x: the byte 0xc1 is not MessagePack"));
  EXPECT_EQ(ValidatePackedList("\x80", "argument", {}),
            absl::InvalidArgumentError("arguments: not a MessagePack array"));
  EXPECT_EQ(ValidatePackedList("\x90\1", "argument", {}),
            absl::InvalidArgumentError("arguments: extra bytes follow the MessagePack value"));
}

}  // namespace
}  // namespace luad::test
