// luad/embed.h, in the test's own process.

#include <gtest/gtest.h>
#include <poll.h>

#include <lua.hpp>
#include <string>
#include <thread>
#include <vector>

#include "luad/embed.h"

namespace {

class EmbedTest : public ::testing::Test {
 protected:
  EmbedTest() { luaL_openlibs(L_); }
  ~EmbedTest() override { lua_close(L_); }

  luad_Runtime* Open() {
    runtime_ = luad_open(L_);
    Do("for name, part in pairs(require 'luad') do _G[name] = part end");
    return runtime_;
  }

  // The chunk's result or error, as a string.
  std::string Do(const std::string& code) {
    luaL_dostring(L_, code.c_str());
    std::string text = lua_gettop(L_) > 0 ? luaL_tolstring(L_, -1, nullptr) : "";
    lua_settop(L_, 0);
    return text;
  }

  void StepToTheEnd() {
    pollfd messages = {.fd = luad_fd(runtime_), .events = POLLIN, .revents = 0};
    for (int wait = luad_step(runtime_); luad_has_tasks(runtime_); wait = luad_step(runtime_)) {
      poll(&messages, 1, wait);
    }
  }

  lua_State* L_ = luaL_newstate();
  luad_Runtime* runtime_ = nullptr;
};

TEST_F(EmbedTest, OpensOnceAndAnchorsItsScheduler) {
  luad_Runtime* runtime = Open();
  EXPECT_EQ(luad_open(L_), runtime);
  lua_gc(L_, LUA_GCCOLLECT);
  lua_getfield(L_, LUA_REGISTRYINDEX, "luad.scheduler");
  EXPECT_EQ(lua_tothread(L_, -1), luad_scheduler(runtime));
  EXPECT_EQ(lua_gettop(luad_scheduler(runtime)), 0);
  EXPECT_FALSE(luad_has_tasks(runtime));
}

TEST_F(EmbedTest, AddsACoroutineAndTellsWhenTheNextStepIsDue) {
  Open();
  ASSERT_EQ(luaL_loadstring(lua_newthread(L_), "seen = ... task.sleep(60)"), LUA_OK);
  lua_pushinteger(L_, 7);
  luad_spawn(L_, 1);
  lua_setglobal(L_, "handle");
  EXPECT_EQ(Do("return seen"), "nil");
  int wait = 0;
  while (wait == 0) wait = luad_step(runtime_);
  EXPECT_GT(wait, 0);
  EXPECT_LE(wait, 60'000);
  EXPECT_EQ(Do("handle:cancel() return seen"), "7");
  StepToTheEnd();
  while ((wait = luad_step(runtime_)) == 0) {
  }
  EXPECT_EQ(wait, -1);
}

TEST_F(EmbedTest, MessagesFromManyThreadsArriveOnceAndInOrder) {
  constexpr int kEach = 3000;
  Open();
  Do(R"(latest = {a = 0, b = 0, c = 0}
    handle = task.spawn(function()
      local inbox = channel.open("inbox")
      for _ = 1, 9000 do
        local message = inbox:recv()
        local from = message:sub(1, 1)
        latest[from] = latest[from] + 1
        assert(message == from .. "\0" .. latest[from])
      end
    end))");
  std::vector<std::jthread> posters;
  for (const char from : {'a', 'b', 'c'}) {
    posters.emplace_back([this, from] {
      for (int i = 1; i <= kEach; ++i) {
        const std::string message = std::string{from, '\0'} + std::to_string(i);
        while (luad_post(runtime_, "inbox", message.data(), message.size()) == LUAD_FULL) {
          std::this_thread::yield();
        }
      }
    });
  }
  StepToTheEnd();
  EXPECT_EQ(Do("handle:join() return latest.a + latest.b + latest.c"), "9000");
}

TEST_F(EmbedTest, APostThatCannotBeQueuedSaysWhy) {
  Open();
  for (int i = 0; i < 1024; ++i) ASSERT_EQ(luad_post(runtime_, "c", "", 0), LUAD_POSTED);
  EXPECT_EQ(luad_post(runtime_, "c", "", 0), LUAD_FULL);
  EXPECT_EQ(Do("channel.open('c'):close() return #channel.open('c')"), "1024");
  EXPECT_EQ(luad_post(runtime_, "c", "", 0), LUAD_CLOSED);
  EXPECT_EQ(luad_post(runtime_, "", "", 0), LUAD_INVALID);
}

TEST_F(EmbedTest, AHostsFunctionMayYieldATask) {
  Open();
  lua_register(L_, "pause", [](lua_State* L) { return lua_yield(L, 1); });
  EXPECT_EQ(Do("return task.spawn(function() pause(1) return 'resumed' end):join()"), "resumed");
}

TEST_F(EmbedTest, ATaskCannotWaitInACallbackOnTheMainCoroutine) {
  Open();
  lua_register(L_, "call_on_main", [](lua_State* L) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    lua_State* main = lua_tothread(L, -1);
    lua_pop(L, 1);
    lua_xmove(L, main, 1);
    lua_pcall(main, 0, 1, 0);
    lua_xmove(main, L, 1);
    return 1;
  });
  EXPECT_EQ(Do("return task.spawn(call_on_main, task.yield):join()"),
            "a task cannot wait in a callback that runs on the host's main coroutine");
}

// Here as well as in the interpreter, so that sanitizers see it.
TEST_F(EmbedTest, PassesTheModulesLuaTests) {
  luad_open(L_);
  lua_getglobal(L_, "package");
  lua_pushliteral(L_, LUAD_SOURCE_DIR "/tests/lua/?.lua");
  lua_setfield(L_, -2, "path");
  lua_settop(L_, 0);
  Do("package.preload.luad = (function(m) return function() return m end end)(require 'luad')");
  EXPECT_EQ(Do("dofile '" LUAD_SOURCE_DIR "/tests/embed/module_test.lua' return 'passed'"),
            "passed");
}

}  // namespace
