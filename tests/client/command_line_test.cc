#include "client/command_line.h"

#include "tests/client/testing.h"

namespace luad::client {
namespace {

// A command line shaped like that of `run`.
struct Parsed {
  explicit Parsed(const std::vector<std::string>& words) {
    CommandLine line("test", "", "");
    line.Operand("FILE", file, "");
    line.Rest("ARG", args, "");
    line.Duration("--cpu", cpu, "");
    line.Size("--memory", memory, "");
    line.Repeated("--module", "", modules, "");
    error = ErrorOf(line.Parse(words));
  }

  std::string file;
  std::vector<std::string> args;
  std::optional<std::chrono::nanoseconds> cpu;
  std::optional<uint64_t> memory;
  std::vector<std::string> modules;
  std::string error;
};

TEST(CommandLine, ReadsFlagsBeforeTheOperand) {
  const Parsed parsed(
      {"--cpu", "1m0.5s", "--memory=64MiB", "--module", "[a,b]", "--module", "c", "--", "-f", "x"});
  EXPECT_EQ(parsed.error, "OK");
  EXPECT_EQ(parsed.cpu, std::chrono::milliseconds(60'500));
  EXPECT_EQ(parsed.memory, 64U << 20);
  EXPECT_THAT(parsed.modules, ElementsAre("[a,b]", "c"));
  EXPECT_EQ(parsed.file, "-f");
  EXPECT_THAT(parsed.args, ElementsAre("x"));
}

TEST(CommandLine, NamesTheMistake) {
  EXPECT_THAT(Parsed({}).error, HasSubstr("FILE is required"));
  EXPECT_THAT(Parsed({"--cpus"}).error, HasSubstr("unknown flag '--cpus'"));
  EXPECT_THAT(Parsed({"--cpus", "1s", "f"}).error, HasSubstr("unknown flag '--cpus'"));
  for (const char* bad : {"5", "-1s", "soon", ""}) {
    EXPECT_THAT(Parsed({"--cpu", bad, "f"}).error, HasSubstr("is not a duration")) << bad;
  }
  for (const char* bad : {"0", "-1", "MiB", "1.5GiB", "1x", "99EiB", "99999999999999999999999"}) {
    EXPECT_THAT(Parsed({"--memory", bad, "f"}).error, HasSubstr("is not a size")) << bad;
  }
}

TEST(CommandLine, OperandsTakeFlagsAnywhere) {
  const auto parse = [](const std::vector<std::string>& words) {
    std::string name;
    std::vector<std::string> values;
    std::optional<uint32_t> count;
    CommandLine line("test", "", "");
    line.Operand("NAME", name, "");
    line.Operands("VALUE", values, "");
    line.Count("-n,--count", count, "");
    if (const absl::Status status = line.Parse(words); !status.ok()) return ErrorOf(status);
    for (const std::string& value : values) name.append(" ").append(value);
    return name.append(" x").append(std::to_string(count.value_or(0)));
  };
  EXPECT_EQ(parse({"a", "-1", "--count", "2", "[1,2]", "--", "-n", "--"}), "a -1 [1,2] -n -- x2");
  EXPECT_EQ(parse({"a", "b", "-n3"}), "a b x3");
  EXPECT_THAT(parse({"a", "b", "--cuont", "2"}), HasSubstr("unknown flag '--cuont'"));
  EXPECT_THAT(parse({"a", "--count"}), HasSubstr("--count"));
  for (const char* bad : {"0", "-1", "two", "4294967296"}) {
    EXPECT_THAT(parse({"--count", bad, "a"}), HasSubstr("is not a whole number")) << bad;
  }
}

TEST(CommandLineProperty, WhatFollowsTheOperandIsUntouched) {
  const std::vector<std::string> words = {"--", "-",  "--help", "-h", "--cpu", "--cpu=1s", "[1,2]",
                                          "[]", "{}", "",       "++", "%%",    "a b",      "\"q\""};
  Random random;
  for (int i = 0; i < 500; ++i) {
    std::vector<std::string> line = {random.Pick(words)};
    if (line.front().starts_with('-')) line.front() = "-";
    for (size_t n = random.Below(5); n > 0; --n) line.push_back(random.Pick(words));
    const Parsed parsed(line);
    ASSERT_EQ(parsed.error, "OK");
    ASSERT_EQ(parsed.file, line.front());
    ASSERT_EQ(parsed.args, std::vector(line.begin() + 1, line.end()));
    ASSERT_FALSE(parsed.cpu);
  }
}

}  // namespace
}  // namespace luad::client
