#include "client/client.h"

#include <algorithm>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "tests/client/testing.h"
#include "tests/support/daemon.h"

namespace luad::client {
namespace {

v1::ScriptRequest Script(const std::string& source) {
  v1::ScriptRequest request;
  request.set_source(source);
  return request;
}

class ClientTest : public ::testing::Test {
 protected:
  test::Daemon daemon_;
  std::unique_ptr<Client> client_ = Client::Create({daemon_.address(), daemon_.token()}).value();
};

TEST_F(ClientTest, ThreadsShareOneClient) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([this, thread] {
      for (int n = thread * 50; n < (thread + 1) * 50; ++n) {
        const auto response = client_->Eval(Script("return 2 * " + std::to_string(n)));
        ASSERT_EQ(ErrorOf(response), "OK");
        ASSERT_EQ(response->results_size(), 1);
        EXPECT_EQ(response->results(0).number_value(), 2 * n);
      }
    });
  }
}

TEST_F(ClientTest, ErrorFromTheHandlerCancelsTheScript) {
  const absl::Status status =
      client_->Run(Script(R"(local _ <close> = setmetatable({}, {__close = function()
                  channel.open("closed"):send("yes")
                end})
                print("ready") task.sleep(math.huge))"),
                   [](const v1::RunResponse& event) {
                     return event.has_output() ? absl::AbortedError("enough") : absl::OkStatus();
                   });
  EXPECT_EQ(ErrorOf(status), "enough");
  EXPECT_FALSE(IsRpcError(status));

  v1::ReceiveRequest request;
  request.set_channel("closed");
  request.mutable_timeout()->set_seconds(test::kPatience.count());
  EXPECT_EQ(client_->Receive(request).value().value().string_value(), "yes");
}

TEST_F(ClientTest, StreamAnswersEveryCallWhileAnotherThreadWrites) {
  v1::DeployRequest deploy;
  deploy.set_name("calc");
  deploy.set_source("return {double = function(n) return 2 * n end}");
  ASSERT_EQ(client_->Deploy(deploy).value().service().version(), 1U);
  client_->OpenCallStream().reset();  // Dropping a stream must leave the connection usable.

  constexpr int kCalls = 1000;
  const std::unique_ptr<CallStream> stream = client_->OpenCallStream();
  std::jthread writer([&] {
    v1::CallStreamRequest batch;
    for (int id = 1; id <= kCalls; ++id) {
      v1::CallRequest& call = *batch.add_calls();
      call.set_service("calc");
      call.set_function("double");
      call.set_id(id);
      call.add_args()->set_number_value(id);
      if (id % 50 != 0) continue;
      EXPECT_TRUE(stream->Write(std::exchange(batch, {})));
    }
    stream->CloseWrites();
  });
  std::set<uint64_t> answered;
  for (v1::CallStreamResponse batch; stream->Read(batch);) {
    for (const v1::CallResponse& answer : batch.answers()) {
      EXPECT_TRUE(answered.insert(answer.id()).second);
      EXPECT_EQ(answer.results().at(0).number_value(), 2.0 * answer.id());
    }
  }
  writer.join();
  EXPECT_EQ(ErrorOf(stream->Finish()), "OK");
  EXPECT_EQ(answered.size(), kCalls);
}

// Here, because a thousand runs of luactl would take long.
TEST_F(ClientTest, PsFollowsEveryPage) {
  constexpr int kThreads = 10;
  constexpr int kEach = 101;
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([this] {
      for (int i = 0; i < kEach; ++i) EXPECT_EQ(ErrorOf(client_->Submit(Script(""))), "OK");
    });
  }
  threads.clear();
  EXPECT_EQ(std::ranges::count(daemon_.Luactl({"ps", "-a"}).out, '\n'), 1 + kThreads * kEach);
}

TEST_F(ClientTest, JobOutlivesAWaitAndAWatch) {
  const std::string id = client_->Submit(Script("return channel.open('c'):recv()")).value().id();
  v1::WatchRequest watch;
  watch.set_id(id);
  const auto ignore = [](const v1::WatchResponse&) { return absl::OkStatus(); };
  EXPECT_TRUE(absl::IsDeadlineExceeded(
      client_->Watch(watch, ignore, absl::Now() + absl::Milliseconds(20))));
  v1::WaitRequest wait;
  wait.set_id(id);
  wait.mutable_timeout()->set_nanos(1);
  EXPECT_TRUE(absl::IsDeadlineExceeded(client_->Wait(wait).status()));

  v1::SendRequest send;
  send.set_channel("c");
  send.mutable_value()->set_number_value(7);
  ASSERT_EQ(ErrorOf(client_->Send(send)), "OK");
  wait.clear_timeout();
  EXPECT_EQ(client_->Wait(wait).value().results().at(0).number_value(), 7);
}

TEST_F(ClientTest, RefusalKeepsItsCode) {
  const auto response = Client::Create({daemon_.address(), "wrong"}).value()->Eval(Script(""));
  EXPECT_EQ(response.status().code(), absl::StatusCode::kUnauthenticated);
  EXPECT_TRUE(IsRpcError(response.status()));
  EXPECT_THAT(ErrorOf(Client::Create({daemon_.address(), "a\nb"})), HasSubstr("one line"));
}

}  // namespace
}  // namespace luad::client
