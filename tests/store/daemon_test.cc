// The store in the real daemon.

#include <gmock/gmock.h>

#include <map>
#include <set>
#include <sstream>

#include "absl/cleanup/cleanup.h"
#include "storage/connection.h"
#include "tests/store/testing.h"
#include "tests/support/daemon.h"

namespace luad::test {
namespace {

using ::testing::HasSubstr;

std::string Eval(const Daemon& daemon, const std::string& source) {
  const ProcessResult result = daemon.Luactl({"eval", source});
  return result.out + result.err;
}

// Each task prints a line for every write that has returned.
constexpr const char* kLoad = R"(
  local round = ...
  for writer = 1, 20 do
    task.spawn(function()
      for i = 1, math.maxinteger do
        local key = ("%s/%d/%d"):format(round, writer, i)
        store.set(key, {key, ("x"):rep(i * 97 % 9000)})
        print(key, store.update("count", function(n) return (n or 0) + 1 end))
      end
    end)
  end)";

// Prints each key that has its right value, and then the count.
constexpr const char* kDump = R"(
  for key, value in store.scan() do
    local i = tonumber(key:match("%d+$"))
    if i and value[1] == key and value[2] == ("x"):rep(i * 97 % 9000) then print(key) end
  end
  return store.get("count"))";

TEST(StoreDaemon, KeepsEveryAcknowledgedWriteThroughKills) {
  Daemon daemon;
  std::map<int64_t, std::string> acknowledged;
  for (int round = 1; round <= 6; ++round) {
    Process load = daemon.StartLuactl({"eval", kLoad, std::to_string(round)});
    load.WaitForOut(std::to_string(round) + "/20/" + std::to_string(7 * round) + "\t");
    daemon.Kill();
    const std::string out = load.Wait().out;
    std::istringstream lines(out.substr(0, out.rfind('\n')));
    std::string key;
    for (int64_t count = 0; lines >> key >> count;) {
      EXPECT_TRUE(acknowledged.emplace(count, key).second) << count << " was given out twice";
    }

    daemon.Restart();
    std::istringstream dump(Eval(daemon, kDump));
    std::set<std::string> kept;
    while (dump >> key) kept.insert(key);
    for (const auto& [count, written] : acknowledged)
      ASSERT_TRUE(kept.contains(written)) << written;
    EXPECT_GE(std::stoll(key), acknowledged.rbegin()->first);
    // Each increment follows a write of its own.
    EXPECT_LT(std::stoull(key), kept.size());
  }
}

TEST(StoreDaemon, OutlivesAFullDisk) {
  Daemon daemon;
  EXPECT_EQ(Eval(daemon, "store.set('kept', 1)"), "true\n");
  daemon.LimitFileSize(1 << 20);
  const std::string write = "store.set('big', ('x'):rep(2 << 20))";
  EXPECT_THAT(Eval(daemon, write), HasSubstr("store: the database cannot grow"));
  EXPECT_EQ(Eval(daemon, "store.get('kept'), store.get('big')"), "1\nnull\n");
  daemon.LimitFileSize(SIZE_MAX);
  EXPECT_EQ(Eval(daemon, write), "true\n");
  daemon.Kill();
  daemon.Restart();
  EXPECT_EQ(Eval(daemon, "store.get('kept'), #store.get('big')"), "1\n2097152\n");
}

TEST(StoreDaemon, TheResultsOfJobsLeaveRoomForOtherNamespaces) {
  Daemon daemon;
  daemon.Stop();
  if (!testing::MountSmallDisk(daemon.state_home())) {
    GTEST_SKIP() << "this process may not mount a tmpfs";
  }
  const absl::Cleanup unmount = [&] { umount2(daemon.state_home().c_str(), MNT_DETACH); };
  daemon.Restart();
  const auto luactl = [&](const std::string& name_space, std::vector<std::string> args,
                          const std::string& input = "") {
    return daemon.Luactl(std::move(args),
                         {.env = {{"LUAD_NAMESPACE", name_space}}, .input = input});
  };
  std::vector<std::string> jobs;
  for (int i = 0; i < 40; ++i) {
    const ProcessResult made = luactl("a", {"submit", "-"}, "return ('x'):rep(400000)");
    ASSERT_EQ(made.status, 0) << made.err;
    jobs.push_back(made.out.substr(0, made.out.find('\n')));
    ASSERT_EQ(luactl("a", {"wait", jobs.back()}).status, 0);
  }
  EXPECT_THAT(luactl("a", {"wait", jobs.front()}).err, HasSubstr("there is no job"));
  EXPECT_EQ(luactl("a", {"wait", jobs[25]}).status, 0);
  EXPECT_EQ(luactl("b", {"eval", "store.set('k', ('x'):rep(200000))"}).out, "true\n");
  EXPECT_EQ(luactl("b", {"deploy", "s", "-"}, "return {}" + std::string(200000, ' ')).status, 0);
}

TEST(StoreDaemon, RefusesANewerFormat) {
  Daemon daemon;
  EXPECT_EQ(daemon.Stop().status, 0);
  const std::string path = daemon.data_dir() / "luad.db";
  storage::Connection(path).RunScript("PRAGMA user_version = 99");
  const std::string before = ReadFile(path);
  const ProcessResult refused =
      RunProgram({LuadPath(), "--listen", "127.0.0.1:0", "--data-dir", daemon.data_dir()});
  EXPECT_NE(refused.status, 0);
  EXPECT_THAT(refused.err, HasSubstr("luad.db: its format is version 99, which is newer"));
  EXPECT_TRUE(ReadFile(path) == before);
}

}  // namespace
}  // namespace luad::test
