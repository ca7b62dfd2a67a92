// send and recv.

#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

using LuactlChannel = LuactlTest;

TEST_F(LuactlChannel, ValuesComeBackInOrder) {
  for (const char* value : {"[1,2]", "check", "-5", "9007199254740993", ""}) {
    Succeeded(Luactl({"send", "c", value}));
  }
  Succeeded(Luactl({"send", "c", "@-", "--timeout", "1m", "--close"}, "{\"a\": 1.0}"));
  const ProcessResult result = Shell("while luactl recv c; do :; done");
  EXPECT_EQ(result.out, "[1,2]\n\"check\"\n-5\n9007199254740993\n\"\"\n{\"a\":1.0}\n");
  EXPECT_EQ(result.err, "luactl: channel 'c' is closed\n");
}

TEST_F(LuactlChannel, RecvTakesWhatAScriptSends) {
  Process recv = daemon_.StartLuactl({"recv", "-o", "json", "c"});
  Succeeded(Eval("channel.open('c'):send({7})"));
  EXPECT_EQ(Succeeded(recv.Wait()), "{\"type\":\"received\",\"value\":[7]}\n");
}

TEST_F(LuactlChannel, ClosedChannelEndsRecvAndRefusesSend) {
  Succeeded(Luactl({"send", "c", "1"}));
  Succeeded(Luactl({"send", "--close", "c"}));
  EXPECT_THAT(Failed(4, Luactl({"send", "c", "2"})), HasSubstr("closed"));
  EXPECT_EQ(Succeeded(Luactl({"recv", "c"})), "1\n");
  EXPECT_THAT(Failed(1, Luactl({"recv", "c"})), HasSubstr("closed"));
}

TEST_F(LuactlChannel, TimeoutsExitWithThree) {
  EXPECT_THAT(Failed(3, Luactl({"recv", "empty", "--timeout", "10ms"})), HasSubstr("timed out"));
  EXPECT_THAT(Failed(3, Shell("seq 2000 | luactl send --lines --close --timeout 0 c")),
              HasSubstr("1024 of 2000 values were queued"));
  EXPECT_THAT(Failed(3, Luactl({"send", "--timeout", "10ms", "c", "x"})), HasSubstr("timed out"));
  EXPECT_EQ(Succeeded(Luactl({"recv", "c"})), "\"1\"\n");
}

TEST_F(LuactlChannel, MistakesSendNothing) {
  EXPECT_THAT(Failed(2, Luactl({"send", "c", "{\"a\": }"})), HasSubstr("bad JSON"));
  EXPECT_THAT(Failed(2, Luactl({"send", "c", "False"})), HasSubstr("did you mean false?"));
  EXPECT_THAT(Failed(2, Luactl({"send", "c"})), HasSubstr("nothing to send"));
  EXPECT_THAT(Failed(2, Luactl({"send", "c", "a", "b"})), HasSubstr("unexpected operand 'b'"));
  EXPECT_THAT(Failed(2, Luactl({"send", "--lines", "c", "a"})), HasSubstr("takes no VALUE"));
  EXPECT_THAT(Failed(2, Luactl({"send", "\xFF", "a"})), HasSubstr("not UTF-8"));
  EXPECT_THAT(Failed(4, Luactl({"send", "c", "null"})), HasSubstr("null cannot be sent"));
  Failed(3, Luactl({"recv", "--timeout", "0", "c"}));
}

TEST_F(LuactlChannel, LinesAreStrings) {
  Succeeded(Luactl({"send", "--lines", "--close", "c"}, "1\r\n\n{\n\xFF"));
  EXPECT_EQ(Succeeded(Eval("for line in channel.open('c'):each() do script.emit(line) end")),
            "\"1\"\n\"\"\n\"{\"\n\"\\xFF\"\n");
}

TEST_F(LuactlChannel, SlowLinesAreNotHeldBack) {
  Process send = daemon_.StartLuactl({"send", "--lines", "c"}, {.pipe_input = true});
  send.Write("one\ntw");
  EXPECT_EQ(Succeeded(Luactl({"recv", "c"})), "\"one\"\n");
  send.Write("o\n");
  EXPECT_EQ(Succeeded(Luactl({"recv", "c"})), "\"two\"\n");
  send.CloseInput();
  Succeeded(send.Wait());
}

TEST_F(LuactlChannel, ManyLinesArriveInOrder) {
  Process reader = daemon_.StartLuactl({"eval", R"(
    local count = 0
    for line in channel.open("c"):each() do
      count = count + 1
      assert(line == tostring(count))
    end
    return count)"});
  Succeeded(Shell("seq 100000 | luactl send --lines --close c"));
  EXPECT_EQ(Succeeded(reader.Wait()), "100000\n");
}

}  // namespace
}  // namespace luad::test
