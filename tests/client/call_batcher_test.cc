// CallBatcher, and Client::Call on top of it.

#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "client/client.h"
#include "tests/client/testing.h"
#include "tests/support/daemon.h"
#include "tests/support/footprint.h"

namespace luad::client {
namespace {

using Answer = absl::StatusOr<v1::CallResponse>;

constexpr const char* kService = R"(
local last, waiting = 0, 0
return {
  double = function(n) return 2 * n end,
  next = function(n) assert(n == last + 1) last = n end,
  size = function(text) return #text end,
  fail = function() error("no", 0) end,
  wait = function() waiting = waiting + 1 channel.open("go"):recv() end,
  waiting = function() return waiting end,
})";

v1::CallRequest Request(const std::string& function, double number = 0) {
  v1::CallRequest call;
  call.set_service("s");
  call.set_function(function);
  call.add_args()->set_number_value(number);
  return call;
}

v1::CallRequest SizeOf(std::string text) {
  v1::CallRequest call = Request("size");
  call.mutable_args(0)->set_string_value(std::move(text));
  return call;
}

double NumberIn(const Answer& answer) { return answer.value().results().at(0).number_value(); }

std::future<Answer> Submit(CallBatcher& batcher, const v1::CallRequest& call) {
  const auto promise = std::make_shared<std::promise<Answer>>();
  const absl::Status status = batcher.Submit(call, [promise](const auto& answer) {
    promise->set_value(answer.ok() ? Answer(**answer) : Answer(answer.status()));
  });
  if (!status.ok()) promise->set_value(status);
  return promise->get_future();
}

class Batching : public ::testing::Test {
 protected:
  void SetUp() override {
    v1::DeployRequest deploy;
    deploy.set_name("s");
    deploy.set_source(kService);
    ASSERT_EQ(client_->Deploy(deploy).value().service().version(), 1U);
  }

  void AwaitWaiting(int calls) {
    EXPECT_TRUE(
        test::Eventually([&] { return NumberIn(client_->Call(Request("waiting"))) == calls; }));
  }

  void Release() { EXPECT_EQ(daemon_.Luactl({"send", "--close", "go"}).status, 0); }

  test::TempDir dir_;
  // The socket keeps its address over a restart.
  test::Daemon daemon_{
      {.flags = {"--max-message", "3MiB", "--max-value", "1MiB", "--max-output", "64KiB"},
       .listen = "unix:" + (dir_.path() / "socket").string()}};
  std::unique_ptr<Client> client_ = Client::Create({daemon_.address(), daemon_.token()}).value();
};

TEST_F(Batching, CallsStartInOrderAndKeepTheirIds) {
  const auto batcher = client_->NewCallBatcher({.calls = 700});
  std::vector<std::future<Answer>> answers;
  for (int n = 1; n <= 5000; ++n) {
    v1::CallRequest call = Request("next", n);
    call.set_id(n % 3);
    answers.push_back(Submit(*batcher, call));
  }
  for (size_t n = 1; n <= answers.size(); ++n) {
    const v1::CallResponse answer = answers[n - 1].get().value();
    ASSERT_FALSE(answer.has_error() || answer.has_refusal()) << answer.DebugString();
    ASSERT_EQ(answer.id(), n % 3);
  }
}

TEST_F(Batching, MessagesStayUnderTheDaemonsLimit) {
  const auto batcher = client_->NewCallBatcher();
  std::vector<std::future<Answer>> answers(100);
  for (auto& answer : answers) answer = Submit(*batcher, SizeOf(std::string(300'000, 'x')));
  for (auto& answer : answers) EXPECT_EQ(NumberIn(answer.get()), 300'000);
}

TEST_F(Batching, SlowCallAndUnsendableOnesAffectNoOther) {
  const auto batcher = client_->NewCallBatcher({.message_bytes = 3 << 20});
  std::future<Answer> slow = Submit(*batcher, Request("wait"));
  EXPECT_TRUE(absl::IsInvalidArgument(Submit(*batcher, Request("\xFF")).get().status()));
  EXPECT_TRUE(absl::IsInvalidArgument(Submit(*batcher, SizeOf("\xFF")).get().status()));
  EXPECT_TRUE(absl::IsResourceExhausted(
      Submit(*batcher, SizeOf(std::string(3 << 20, 'x'))).get().status()));
  v1::CallRequest deep = Request("size");
  google::protobuf::Value* inner = deep.mutable_args(0);
  for (int depth = 1; depth <= 40; ++depth) {
    inner = &(*inner->mutable_struct_value()->mutable_fields())["k"];
    inner->set_bool_value(true);
    const Answer answer = Submit(*batcher, deep).get();
    ASSERT_FALSE(IsRpcError(answer.status())) << depth;
  }
  EXPECT_EQ(NumberIn(Submit(*batcher, Request("double", 4)).get()), 8);
  Release();
  EXPECT_EQ(ErrorOf(slow.get()), "OK");
}

TEST_F(Batching, CallsAndBytesInFlightAreBounded) {
  const auto few_calls = client_->NewCallBatcher({.calls = 1});
  const auto few_bytes = client_->NewCallBatcher({.bytes = 1});
  std::vector<std::future<Answer>> later;
  for (CallBatcher* batcher : {few_calls.get(), few_bytes.get()}) {
    Submit(*batcher, Request("wait"));
    EXPECT_FALSE(batcher->TrySubmit(Request("double"), [](const auto&) {}));
    later.push_back(std::async(std::launch::async,
                               [batcher] { return Submit(*batcher, Request("double", 1)).get(); }));
  }
  AwaitWaiting(2);
  Release();
  for (auto& answer : later) EXPECT_EQ(NumberIn(answer.get()), 2);
}

TEST_F(Batching, CallbackSubmitsPastTheLimit) {
  std::atomic<int> answered = 0;
  const auto batcher = client_->NewCallBatcher({.calls = 1});
  const auto submit_three = [&](const auto&) {
    for (int i = 0; i < 3; ++i) {
      EXPECT_TRUE(batcher->Submit(Request("double"), [&](const auto&) { ++answered; }).ok());
    }
  };
  ASSERT_TRUE(batcher->Submit(Request("double"), submit_three).ok());
  EXPECT_TRUE(test::Eventually([&] { return answered == 3; }));
}

TEST_F(Batching, BrokenStreamFailsItsCallsAndTheNextOpensAnother) {
  const auto batcher = client_->NewCallBatcher();
  std::future<Answer> lost = Submit(*batcher, Request("wait"));
  AwaitWaiting(1);
  daemon_.Kill();
  const absl::Status status = lost.get().status();
  EXPECT_TRUE(absl::IsUnavailable(status) && IsRpcError(status)) << status;
  daemon_.Restart();
  // The channel may be backing off.
  EXPECT_TRUE(test::Eventually([&] { return Submit(*batcher, Request("double")).get().ok(); }));
  EXPECT_TRUE(test::Eventually([&] { return client_->Call(Request("double")).ok(); }));
}

TEST_F(Batching, DestructionCancelsCalls) {
  auto batcher = client_->NewCallBatcher();
  std::future<Answer> waiting = Submit(*batcher, Request("wait"));
  AwaitWaiting(1);
  batcher.reset();
  EXPECT_TRUE(absl::IsCancelled(waiting.get().status()));
  EXPECT_TRUE(test::Eventually(
      [&] { return client_->ListServices({}).value().services(0).calls_in_flight() == 0; }));
}

TEST_F(Batching, UnusedClientsStartNoThreads) {
  constexpr size_t kClients = 100;
  const size_t before = test::Footprint::Of(getpid()).threads;
  std::vector<std::unique_ptr<Client>> clients(kClients);
  for (auto& client : clients) client = Client::Create({daemon_.address(), ""}).value();
  // gRPC's own threads come and go.
  EXPECT_LT(test::Footprint::Of(getpid()).threads, before + kClients / 2);
}

TEST_F(Batching, EachThreadGetsItsOwnAnswers) {
  std::vector<std::jthread> threads(16);
  int first = 0;
  for (std::jthread& thread : threads) {
    thread = std::jthread([this, first = first += 200] {
      for (int n = first; n < first + 200; ++n) {
        ASSERT_EQ(NumberIn(client_->Call(Request("double", n))), 2 * n);
      }
    });
  }
}

TEST_F(Batching, CallKeepsItsStatusesAndSparesOtherThreads) {
  auto slow = std::async(std::launch::async, [&] { return client_->Call(Request("wait")); });
  AwaitWaiting(1);
  EXPECT_EQ(client_->Call(Request("fail")).value().error().message(), "no");
  const absl::Status unknown = client_->Call(Request("nothing")).status();
  EXPECT_TRUE(absl::IsNotFound(unknown) && IsRpcError(unknown)) << unknown;
  EXPECT_TRUE(absl::IsInvalidArgument(client_->Call(SizeOf("\xFF")).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(client_->Call(SizeOf(std::string(4 << 20, 'x'))).status()));
  Release();
  EXPECT_EQ(ErrorOf(slow.get()), "OK");

  const auto stranger = Client::Create({daemon_.address(), "wrong"}).value();
  EXPECT_TRUE(absl::IsUnauthenticated(stranger->Call(Request("double")).status()));
  const auto lost = Client::Create({"unix:" + (dir_.path() / "none").string(), ""}).value();
  EXPECT_TRUE(IsUnreachable(lost->Call(Request("double")).status()));
}

TEST_F(Batching, CallPassesMoreSlowCallsThanItsStreamHolds) {
  std::vector<std::jthread> threads(300);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] { EXPECT_EQ(ErrorOf(client_->Call(Request("wait"))), "OK"); });
  }
  AwaitWaiting(300);
  Release();
}

}  // namespace
}  // namespace luad::client
