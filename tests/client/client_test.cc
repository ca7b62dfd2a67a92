#include "client/client.h"

#include <thread>
#include <vector>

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

TEST_F(ClientTest, RefusalKeepsItsCode) {
  const auto response = Client::Create({daemon_.address(), "wrong"}).value()->Eval(Script(""));
  EXPECT_EQ(response.status().code(), absl::StatusCode::kUnauthenticated);
  EXPECT_TRUE(IsRpcError(response.status()));
  EXPECT_THAT(ErrorOf(Client::Create({daemon_.address(), "a\nb"})), HasSubstr("one line"));
}

}  // namespace
}  // namespace luad::client
