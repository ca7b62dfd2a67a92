// What luactl prints can be read back, and what it is given as JSON arrives.

#include <fmt/core.h>

#include "absl/strings/str_split.h"
#include "tests/boundary/boundary.h"

namespace luad::test {
namespace {

class LuactlValues : public BoundaryTest {
 protected:
  std::vector<std::string> Lines(std::vector<std::string> args) {
    const ProcessResult result = daemon.Luactl(std::move(args));
    EXPECT_EQ(result.status, 0) << result.err;
    return absl::StrSplit(result.out, '\n', absl::SkipEmpty());
  }

  static std::string AllSamples() {
    return fmt::format(R"(
      local all = {{}}
      for seed = 1, {} do all[seed] = require("generator").sample(seed) end
      return table.unpack(all))",
                       kSamples);
  }

  // `reader` is a chunk that gives the value in `line`.
  void ExpectSamples(const std::vector<std::string>& lines, const std::string& reader) {
    ASSERT_EQ(lines.size(), samples.size());
    ASSERT_EQ(vm.Run("function read() " + reader + " end"), "");
    for (const Sample& sample : samples) {
      const std::string& line = lines[sample.seed - 1];
      vm.Set("line", line);
      ASSERT_EQ(vm.Run("value = read()"), "") << line;
      EXPECT_EQ(DescribePacked(vm.Eval("pack(value)")), Describe(sample.tree)) << line;
    }
  }
};

TEST_F(LuactlValues, ResultsReadBackAsJsonOrLua) {
  ExpectSamples(Lines({"eval", AllSamples()}), R"(
    local is_json, value = pcall(json.decode, line)
    if is_json then return value end
    return assert(load("return " .. line))())");
}

TEST_F(LuactlValues, JsonLinesReadBack) {
  std::vector<std::string> lines = Lines({"eval", "-o", "json", AllSamples()});
  std::erase_if(lines, [](const std::string& line) {
    return line.find(R"("type":"result")") == std::string::npos;
  });
  // The object around a value is one more level.
  Vm roomy({.depth = ValueLimits().depth + 1});
  for (std::string& line : lines) {
    roomy.Set("line", line);
    line = roomy.Run(R"(
      local event = json.decode(line)
      return event.lua and "L" .. event.lua or "P" .. pack(event.value))");
  }
  ExpectSamples(lines, R"(
    if line:sub(1, 1) == "P" then return unpack(line:sub(2)) end
    return assert(load("return " .. line:sub(2)))())");
}

TEST_F(LuactlValues, JsonArgumentsArrive) {
  TempDir folder;
  std::vector<std::string> args = {"eval", "--json",
                                   "for _, v in ipairs(arg) do channel.open('c'):send(v) end"};
  std::vector<std::string> expected;
  for (const Sample& sample : samples) {
    vm.Set("packed", sample.packed);
    // Only what JSON holds unchanged.
    const std::string text = vm.Run(R"(
      local ok, text = pcall(json.encode, unpack(packed))
      return ok and same(json.decode(text), unpack(packed)) and text ~= "null" and text or "")");
    if (text.empty()) continue;
    args.push_back("@" + folder.Write(std::to_string(sample.seed), text));
    expected.push_back(Describe(sample.tree));
  }
  ASSERT_GT(expected.size(), samples.size() / 2);
  Lines(args);
  EXPECT_EQ(DescribeEach(Eval(R"(
              local c, all = channel.open("c"), {}
              for i = 1, #c do all[i] = c:recv() end
              return table.unpack(all))")),
            expected);
}

}  // namespace
}  // namespace luad::test
