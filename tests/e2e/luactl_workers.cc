// Workers through the real daemon, at sizes that the runtime's own tests leave out.

#include "absl/base/config.h"
#include "tests/e2e/luactl_testing.h"

namespace luad::test {
namespace {

using LuactlWorkers = LuactlTest;

TEST_F(LuactlWorkers, IsolatedRunsInAVmOfItsOwn) {
  // The scripts of one VM share the functions of the runtime's own Lua.
  const std::string code = "tostring(task.every)";
  EXPECT_EQ(Succeeded(Eval(code)), Succeeded(Eval(code)));
  EXPECT_NE(Succeeded(Luactl({"eval", "--isolated", code})), Succeeded(Eval(code)));
}

TEST_F(LuactlWorkers, AWorkersOutputAndErrorReachTheClient) {
  const ProcessResult result = RunFile(
      "local function work() print('working') error({code = 7}) end\n"
      "thread.spawn(work):join()");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "working\n");
  EXPECT_THAT(result.err, HasSubstr(R"({"code":7})"));
  EXPECT_THAT(result.err,
              HasSubstr("main.lua:1: in function <main.lua:1>\n    main.lua:2: in main"));
}

TEST_F(LuactlWorkers, AHundredMegabytesOfLinesFitTheDefaultLimits) {
  Process counter = daemon_.StartLuactl({"eval", R"(
    local function count(inbox)
      local lines, bytes = 0, 0
      for line in inbox:each() do lines, bytes = lines + 1, bytes + #line end
      return lines, bytes
    end
    local inbox = channel.open("lines")
    local first, second = thread.spawn(count, inbox), thread.spawn(count, inbox)
    local a, b = {first:join()}, {second:join()}
    return {a[1] + b[1], a[2] + b[2]})"});
  EXPECT_EQ(Succeeded(Shell("(yes $(printf %099d 0) || true) | (head -n 1000000) | "
                            "luactl send --lines --close lines")),
            "");
  EXPECT_EQ(Succeeded(counter.Wait()), "[1000000,99000000]\n");
}

TEST(LuactlManyWorkers, TenThousandBusyOnesRunOnTwoThreadsBesideTheMainVm) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  // Its allocator cannot close 10,000 VMs within the daemon's grace period.
  const std::string count = "1000";
  Daemon daemon({.flags = {"--threads", "2", "--max-workers-per-script", count}});
#else
  const std::string count = "10000";
  Daemon daemon({.flags = {"--threads", "2"}});
#endif
  Process many = daemon.StartLuactl({"eval", "--cpu", "10m", "--memory", "1GiB", R"(
    local count = tonumber(...)
    local ready, start = channel.new(count), channel.new()
    for _ = 1, count do
      thread.spawn("local ready, start = ... ready:send(1) start:recv() ready:send(1) while true do end",
        ready, start)
    end
    for _ = 1, count do ready:recv() end
    print(select(2, pcall(thread.spawn, "")))
    start:close()
    for _ = 1, count do ready:recv() end
    print("all busy")
    task.sleep(math.huge))",
                                     count});
  many.WaitForOut("all busy");
  EXPECT_THAT(many.Out(), HasSubstr("too many workers"));
  EXPECT_EQ(Succeeded(daemon.Luactl({"eval", "thread.spawn('return 6 * 7'):join()"})), "42\n");
  EXPECT_EQ(daemon.Stop().status, 0);
  EXPECT_THAT(many.Wait().err, HasSubstr("interrupted"));
}

TEST_F(LuactlWorkers, WorkersStartedWithoutEndFailOnlyTheirScript) {
  Process neighbour = daemon_.StartLuactl({"eval", "channel.open('later'):recv()"});
  EXPECT_THAT(Failed(3, Eval("while true do thread.spawn('task.sleep(60)') end")),
              HasSubstr("memory limit of 128 MiB"));
  Succeeded(Luactl({"send", "later", "1"}));
  EXPECT_EQ(Succeeded(neighbour.Wait()), "1\n");
}

}  // namespace
}  // namespace luad::test
