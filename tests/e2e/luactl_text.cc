// What a script's text can do to the terminal of whoever runs luactl.

#include "tests/e2e/luactl_terminal.h"
#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

using ::testing::Not;

// Defines the Lua string `bad`.
constexpr std::string_view kBad =
    R"(local bad = "<\27[2J\27]0;t\7\u{9B}\x9B\127\u{202E}\u{200F}\u{2028}\nluactl: forged>\0" )";

class LuactlText : public LuactlTest {
 protected:
  // All that reaches the terminal.
  std::string Shown(const std::vector<std::string>& args, const std::string& redirections = "") {
    Terminal terminal(daemon_, args, redirections);
    terminal.Wait();
    return terminal.Bytes();
  }

  std::string Finished(const std::string& source) {
    std::string id = Succeeded(Luactl({"submit", "-"}, source));
    id.pop_back();
    Luactl({"wait", id});
    return id;
  }

  // All of `bad` that is not ASCII is a control, so none of it may be left.
  static void ExpectHarmless(std::string shown) {
    const std::string replacement = "\uFFFD";  // For a bad byte where only UTF-8 can go.
    for (size_t at = 0; (at = shown.find(replacement)) != std::string::npos;) {
      shown.erase(at, replacement.size());
    }
    EXPECT_THAT(shown, HasSubstr("[2J"));
    EXPECT_THAT("\n" + shown, Not(HasSubstr("\nluactl: forged")));
    for (const char byte : shown) {
      ASSERT_TRUE((byte >= ' ' && byte <= '~') || byte == '\r' || byte == '\n') << shown;
    }
  }
};

TEST_F(LuactlText, LogsErrorsAndValuesStayText) {
  for (const char* code : {"log.warn(bad)", "error(bad)", "error({[bad] = bad})", "return bad",
                           "script.emit({[bad] = 1})", "require(bad)", "return {[bad] = print}",
                           "load('error()', '=' .. bad)()"}) {
    SCOPED_TRACE(code);
    const std::string source = std::string(kBad) + code;
    ExpectHarmless(Shown({"eval", source}));
    ExpectHarmless(Shown({"eval", "-o", "json", source}));
  }
}

TEST_F(LuactlText, TablesAndInspectStayText) {
  const std::string file = dir_.Write("\x1B[2J\nluactl: forged", std::string(kBad) + R"(
      task.spawn(load('task.sleep(1000)', "=" .. bad))
      return {[bad:gsub("\x9B", ""):gsub("\xC2", "")] = print})");
  ExpectHarmless(Shown({"deploy", "s", file}));
  ExpectHarmless(Shown({"services"}));
  ExpectHarmless(Shown({"inspect", "s"}));
  ExpectHarmless(Shown({"call", "s", "\x1B[2J\nluactl: forged"}));
  Succeeded(Luactl({"submit", file}));
  ExpectHarmless(Shown({"ps", "-a"}));
}

TEST_F(LuactlText, TheReplStaysText) {
  Terminal terminal(daemon_, {"repl"});
  terminal.WaitFor("\n>");
  terminal.Type("print('a\\27[2J') log.info('b\\27[A') return '\\u{9B}'\n");
  terminal.WaitFor("\na\\x1B[2J\n[info] b\\x1B[A\n\"\\u009b\"\n>");
}

TEST_F(LuactlText, OwnOutputMayHaveColoursAndNothingWorse) {
  EXPECT_EQ(Shown({"eval", R"(print("\27[31mred\27]0;t\7\27[A") log.info("plain") return 1)"}),
            "\x1B[31mred\\x1B]0;t\\x07\\x1B[A\r\n\x1B[0m[info] plain\r\n1\r\n");
  EXPECT_EQ(Shown({"eval", R"(io.write("\xC3") task.sleep(0.01) io.write("\xA9\27[8m\xC3"))"}),
            "é\x1B[8m\\xC3\x1B[0m");
}

TEST_F(LuactlText, LogsMarksOutputSoThatItForgesNoLine) {
  const std::string id = Finished(R"(print("a\n[error] b\r\27[31m") io.write("c") log.info("d")
                                     print("luactl: e"))");
  EXPECT_EQ(Shown({"logs", id}),
            "[out] a\r\n[out] [error] b\\x0D\\x1B[31m\r\n[out] c\r\n[info] d\r\n"
            "[out] luactl: e\r\n");
}

TEST_F(LuactlText, OutputIsExactInAPipeAndWithRaw) {
  const std::string source = R"(do io.write("\27[2J\xFF\r") end)";
  const std::string exact = "\x1B[2J\xFF\r";
  const std::string id = Finished(source);
  EXPECT_EQ(Shown({"eval", "--raw", source}), exact);
  EXPECT_EQ(Shown({"logs", "--raw", id}), exact);
  EXPECT_EQ(Shown({"logs", id}, ">" + dir_.Path("out")), "");
  EXPECT_EQ(ReadFile(dir_.Path("out")), exact);
  EXPECT_EQ(Succeeded(Shell("luactl logs " + id + " | cat")), exact);
  EXPECT_EQ(Succeeded(Eval(source)), exact);
}

}  // namespace
}  // namespace luad::test
