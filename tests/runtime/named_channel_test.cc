// Named channels between scripts and a host.

#include <future>

#include "tests/runtime/harness.h"

namespace luad::testing {
namespace {

using ::testing::HasSubstr;

class NamedChannelTest : public RuntimeTest {
 protected:
  std::unique_ptr<ChannelPort> Open(std::string_view name, ChannelUse use = ChannelUse::kSend) {
    return runtime().OpenChannel(kDefaultNamespace, name, use).value();
  }

  static void Unexpected(TransferResult /*result*/) { ADD_FAILURE() << "the callback ran"; }
};

TEST_F(NamedChannelTest, ASendWakesAScriptAndItsAnswerWakesTheHost) {
  const auto run = Start("print('ready') channel.open('out'):send(channel.open('in'):recv() + 1)");
  ASSERT_TRUE(run->WaitForOutput("ready"));
  std::promise<TransferResult> answered;
  const auto out = Open("out");
  ASSERT_EQ(out->Receive([&](TransferResult result) { answered.set_value(result); }),
            TransferResult::kPending);
  EXPECT_EQ(Open("in")->Send("\x05", Unexpected), TransferResult::kDone);
  EXPECT_EQ(answered.get_future().get(), TransferResult::kDone);
  EXPECT_EQ(out->received(), "\x06");
  EXPECT_EQ(run->kind(), "ok");
}

TEST_F(NamedChannelTest, ValuesOutliveTheirSenderAndStayInTheirNamespace) {
  ASSERT_EQ(Transcript("channel.open('c'):send(1)"), "");
  ScriptSpec foreign;
  foreign.name_space = "other";
  foreign.source = "print(channel.open('c'):recv(0))";
  EXPECT_EQ(Start(foreign)->transcript(), "nil\ttimeout\n");
  EXPECT_EQ(Transcript(foreign.source), "1\n");
}

TEST_F(NamedChannelTest, NothingIsLostToAWithdrawalOrAPutBack) {
  const auto port = Open("c");
  ASSERT_EQ(port->Receive(Unexpected), TransferResult::kPending);
  EXPECT_TRUE(port->Withdraw());
  ASSERT_EQ(Transcript("local c = channel.open('c') c:send(1) c:send(2)"), "");
  ASSERT_EQ(port->Receive(Unexpected), TransferResult::kDone);
  port->PutBack();
  EXPECT_EQ(Transcript("local c = channel.open('c') print(c:recv(), c:recv())"), "1\t2\n");
}

TEST_F(NamedChannelTest, AScriptThatFailsLeavesWhatItHadNotYetReceived) {
  EXPECT_EQ(Transcript(R"(
    local c = channel.open("c")
    task.spawn(function() print(c:recv()) end)
    task.yield()
    c:send("kept")
    error("x", 0))"),
            "runtime: x");
  EXPECT_EQ(Transcript("print(channel.open('c'):recv(0))"), "kept\n");
}

TEST_F(NamedChannelTest, AClosedNameIsToldToReceiversAndThenStartsAfresh) {
  ASSERT_EQ(Transcript("local c <close> = channel.open('c') c:send(1)"), "");
  EXPECT_EQ(Open("c")->Send("\x02", Unexpected), TransferResult::kClosed);
  EXPECT_EQ(Open("c", ChannelUse::kReceive)->Receive(Unexpected), TransferResult::kDone);
  EXPECT_EQ(Open("c", ChannelUse::kReceive)->Receive(Unexpected), TransferResult::kClosed);
  EXPECT_EQ(Open("c")->Send("\x02", Unexpected), TransferResult::kDone);
}

TEST_F(NamedChannelTest, ThoseThatNobodyUsesMakeRoomAtOnce) {
  options.limits.named_channels = 2000;
  ASSERT_THAT(Transcript("local t = {} for i = 1, 2000 do t[i] = channel.open(i) end"),
              HasSubstr("the limit of 2000 named channels"));
  EXPECT_EQ(Transcript(R"(
    local refusals = 0
    while not pcall(channel.open, "new") do refusals = refusals + 1 task.sleep(0.2) end
    print(refusals < 10))"),
            "true\n");
}

TEST_F(NamedChannelTest, TheirNumberAndTheirBytesHaveLimits) {
  options.limits.named_channels = 4;
  options.limits.named_channel_bytes = kMiB;
  EXPECT_THAT(Transcript("local t = {} for i = 1, 5 do t[i] = channel.open(i) end"),
              HasSubstr("the limit of 4 named channels"));
  EXPECT_THAT(Transcript("while true do channel.open('c'):send(('x'):rep(1e5)) end"),
              HasSubstr("the limit of 1 MiB in named channels is reached"));
}

}  // namespace
}  // namespace luad::testing
