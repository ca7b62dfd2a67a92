// What the codec does when Lua raises through it, or other code runs in its midst.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pthread.h>

#include <string>
#include <utility>

#include "tests/codec/vm.h"

namespace luad::test {
namespace {

// `subject` outgrows every buffer that starts on the C stack.
constexpr std::string_view kSubject = R"lua(
  subject = {text = ("line\n"):rep(250), long = ("é"):rep(5000), deep = nest(20), map = {}}
  for i = 1, 70 do subject.map["key\t" .. i] = {i} end
  text = json.encode(subject)

  function encode() return json.encode(subject) end
  function decode() return json.decode(text) end
  function send() return copy{subject, channel(1)}[1] end
  function is_right(result) return result == text or same(result, subject) end
)lua";

class Interruption : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    ASSERT_EQ(vm.Run(kSubject), "");
    ASSERT_EQ(Call(), LUA_OK);
    ExpectRightResult();
  }

  int Call() {
    lua_settop(vm.state(), 0);
    lua_getglobal(vm.state(), GetParam());
    return lua_pcall(vm.state(), 0, 1, 0);
  }

  void ExpectRightResult() {
    vm.OnPoll({});
    vm.FailAllocationsAfter(-1);
    lua_setglobal(vm.state(), "result");
    EXPECT_EQ(vm.Run("local right = is_right(result) result = nil return right"), "true");
  }

  // Lua's stack and string table may stay somewhat larger than they were.
  void ExpectNoLeakSince(size_t live_bytes) { EXPECT_LT(vm.LiveBytes(), live_bytes + 4 * kKiB); }

  Vm vm;
};

TEST_P(Interruption, SurvivesEachAllocationFailing) {
  const size_t live_bytes = vm.LiveBytes();
  int allowed = 0;
  for (;; ++allowed) {
    vm.FailAllocationsAfter(allowed);
    if (Call() == LUA_OK) break;
    ASSERT_THAT(lua_tostring(vm.state(), -1), testing::AnyOf(testing::StrEq("not enough memory"),
                                                             testing::EndsWith("stack overflow")));
  }
  EXPECT_GT(allowed, 2);
  ExpectRightResult();
  ExpectNoLeakSince(live_bytes);
}

TEST_P(Interruption, SurvivesEachPollRaising) {
  const size_t live_bytes = vm.LiveBytes();
  int allowed = 0;
  for (;; ++allowed) {
    vm.OnPoll([left = allowed](lua_State* L) mutable {
      if (left-- == 0) luad_raise(L, "stopped");
    });
    if (Call() == LUA_OK) break;
    ASSERT_STREQ(lua_tostring(vm.state(), -1), "stopped");
  }
  EXPECT_GT(allowed, 100);
  ExpectRightResult();
  ExpectNoLeakSince(live_bytes);
}

TEST_P(Interruption, SharesNothingWithCodeThatRunsDuringAPoll) {
  lua_State* other = lua_newthread(vm.state());
  lua_setglobal(vm.state(), "other");
  bool inside = false;
  vm.OnPoll([&](lua_State* /*L*/) {
    if (std::exchange(inside, true)) return;
    EXPECT_EQ(luaL_dostring(other, R"(json.decode(json.encode(copy{b = "\n", a = {1}}))
                                      collectgarbage())"),
              LUA_OK);
    inside = false;
  });
  ASSERT_EQ(Call(), LUA_OK);
  ExpectRightResult();
}

INSTANTIATE_TEST_SUITE_P(Codec, Interruption, testing::Values("encode", "decode", "send"),
                         [](const auto& info) { return std::string(info.param); });

TEST(Polls, ComeInsideOneLongToken) {
  Vm vm;
  vm.Run(R"(long = ("x"):rep(1 << 20) quoted = '"' .. long .. '"' padded = long:gsub("x", " ") .. 1
            escapes = json.encode(long:gsub("x", "\n")))");
  for (const char* call : {"pack(long)", "json.encode(long)", "json.decode(quoted)",
                           "json.decode(padded)", "json.decode(escapes)"}) {
    int polls = 0;
    vm.OnPoll([&polls](lua_State* /*L*/) { ++polls; });
    EXPECT_EQ(vm.Run(call), "");
    EXPECT_GE(polls, 32) << call;
  }
}

TEST(Polls, MayEmptyAWeakTable) {
  for (const std::string convert : {"unpack(pack(t))", "json.decode(json.encode(t))"}) {
    Vm vm;
    vm.Run("function convert(t) return " + convert + R"( end
      collectgarbage("stop")
      weak = setmetatable({}, {__mode = "v"})
      for i = 1, 100 do weak["key" .. i] = {7} end)");
    lua_getglobal(vm.state(), "convert");
    lua_getglobal(vm.state(), "weak");
    vm.OnPoll([left = 50](lua_State* L) mutable {
      if (left-- == 0) lua_gc(L, LUA_GCCOLLECT);
    });
    ASSERT_EQ(lua_pcall(vm.state(), 1, 1, 0), LUA_OK) << lua_tostring(vm.state(), -1);
    lua_setglobal(vm.state(), "result");
    EXPECT_EQ(vm.Run(R"(
      local count = 0
      for _, item in pairs(result) do count = count + assert(same(item, {7}) and 1) end
      return count > 0 and count < 100)"),
              "true");
  }
}

TEST(Stack, HoldsTheDeepestValueIn128KiB) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer makes frames several times larger.";
#endif
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, 128 * kKiB), 0);
  const auto run = [](void* /*unused*/) -> void* {
    Vm vm;
    for (const std::string deep : {"nest(128)", "nest(128, 'k')"}) {
      EXPECT_EQ(vm.Run("local t = " + deep +
                       " return same(json.decode(json.encode(unpack(pack(t)))), t)"),
                "true");
    }
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, run, nullptr), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace luad::test
