// Clients that cancel, stop reading or are killed leave nothing behind. The daemon's limits are so
// low that anything left would fill them, and under LeakSanitizer its exit status says the rest.

#include <gmock/gmock.h>

#include <csignal>
#include <list>

#include "luad/limits.h"
#include "tests/e2e/api.h"
#include "tests/support/footprint.h"

namespace luad::test {
namespace {

constexpr int kPlaces = 12;
constexpr const char* kFlood = "while true do print(('x'):rep(60000)) task.sleep(0.001) end";

class Departure : public testing::Test {
 protected:
  void SetUp() override {
    descriptors_ = Descriptors();
    api_.Deploy("s", R"(return {
      hang = function() task.sleep(1000) end,
      large = function() return ("x"):rep(1 << 20) end})");
    job_ = api_.Submit(R"(
      for i = 1, 1024 do channel.open("full"):send(i) end
      for i = 1, 50 do print(("x"):rep(60000)) end
      channel.open("ready"):send(true)
      task.sleep(1000))");
    api_.AwaitSignal("ready");
  }

  void TearDown() override {
    // The service and the job are left, and have no callers.
    EXPECT_TRUE(Eventually([&] {
      const auto scripts = Await<v1::ListResponse>(api_.Start("List", ""));
      const auto services = Await<v1::ListServicesResponse>(api_.Start("ListServices", ""));
      return scripts.ok() && scripts->scripts_size() == 2 && services.ok() &&
             services->services_size() == 1 && services->services(0).calls_in_flight() == 0;
    }));
    // Every place is free.
    EXPECT_TRUE(Eventually([&] {
      std::list<RpcCall> held;
      for (int i = 0; i < kPlaces; ++i) {
        held.emplace_back(api_.Open("Repl")).Write("");
        if (!held.back().Read()) return false;
      }
      return true;
    }));
    // So are all but 64 KiB of the bytes.
    const auto request = Script("return ('x'):rep((8 << 20) - 65536)", R"({"packed": true})");
    EXPECT_TRUE(Eventually([&] { return api_.TryEval(request).ok(); }));
    // Nobody still waits at a channel.
    EXPECT_TRUE(Is(api_.Eval(R"(
      local full, empty = channel.open("full"), channel.open("empty")
      full:recv()
      empty:send(true)
      return #full, #empty)"),
                   R"({"results": [1023, 1]})"));
    EXPECT_TRUE(Eventually([&] { return Descriptors() <= descriptors_ + kept_connections_; }))
        << descriptors_ << " descriptors at first, and now " << Descriptors();
  }

  // A request for each method that waits or streams. None ends by itself.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> Requests() const {
    const auto bytes = [](const google::protobuf::Message& message) {
      return message.SerializeAsString();
    };
    v1::CallStreamRequest calls;
    for (const char* function : {"hang", "large", "hang", "large", "large", "large", "large"}) {
      *calls.add_calls() = CallOf("s", function);
    }
    v1::ReplRequest line;
    line.set_line(kFlood);
    v1::SendRequest send = FromJson<v1::SendRequest>(R"({"channel": "full"})");
    send.mutable_value()->set_string_value(std::string(300 * kKiB, 'x'));
    return {{"Eval", bytes(Script("task.sleep(1000)"))},
            {"Run", bytes(Script(kFlood))},
            {"Send", bytes(send)},
            {"Receive", bytes(FromJson<v1::ReceiveRequest>(R"({"channel": "empty"})"))},
            {"Deploy", bytes(Version("t", "task.sleep(1000)"))},
            {"Call", bytes(CallOf("s", "hang"))},
            {"CallStream", bytes(calls)},
            {"Wait", bytes(About<v1::WaitRequest>(job_, R"({"timeout": "1000s"})"))},
            {"Watch", bytes(About<v1::WatchRequest>(job_))},
            {"Repl", bytes(line)}};
  }

  size_t Descriptors() { return Footprint::Of(api_.process().pid()).descriptors; }

  Api api_{{.flags = {"--max-rpcs", std::to_string(kPlaces), "--max-scripts",
                      std::to_string(kPlaces + 2), "--rpc-memory", "8MiB", "--namespace-share",
                      "100%"}}};
  std::string job_;
  size_t descriptors_ = 0;
  size_t kept_connections_ = 0;
};

TEST_F(Departure, StormsOfCancelledCalls) {
  api_.OnOneConnection();
  kept_connections_ = 1;
  for (const auto& [method, request] : Requests()) {
    for (int round = 0; round < 8; ++round) {
      // Some are cancelled before their request, some at once, and some after a few more calls.
      std::list<RpcCall> calls;
      for (int i = 0; i < 8; ++i) {
        RpcCall& call = calls.emplace_back(api_.Open(method));
        if (i % 4 != 0) call.Write(request);
        if (i % 4 < 2) call.Cancel();
      }
    }
  }
}

TEST_F(Departure, DeadlinesThatPass) {
  std::list<RpcCall> calls;
  for (const auto& [method, request] : Requests()) {
    calls.emplace_back(api_.Open(method, std::chrono::milliseconds(300))).Write(request);
  }
  for (RpcCall& call : calls) call.Finish().IgnoreError();
}

TEST_F(Departure, StreamsThatAreNotRead) {
  for (const auto& [method, request] : Requests()) {
    if (method != "Run" && method != "CallStream" && method != "Watch" && method != "Repl")
      continue;
    RpcCall call = api_.Open(method);
    call.Write(request);
    EXPECT_TRUE(call.Read()) << method;
    // Others are served meanwhile.
    EXPECT_TRUE(Is(api_.Eval("task.sleep(0.15) return 7"), R"({"results": [7]})")) << method;
  }
}

TEST_F(Departure, ClientsThatAreKilled) {
  TempDir dir;
  const std::vector<std::vector<std::string>> commands = {
      {"run", dir.Write("flood.lua", kFlood)},
      {"eval", "task.sleep(1000)"},
      {"deploy", "t", dir.Write("slow.lua", "task.sleep(1000)")},
      {"call", "s", "hang"},
      {"send", "full", "1"},
      {"recv", "empty"},
      {"wait", job_},
      {"logs", "--follow", job_},
      {"repl"}};
  // With the other places taken, a refusal shows that a client has got the last.
  std::list<RpcCall> held;
  for (int i = 1; i < kPlaces; ++i) {
    held.emplace_back(api_.Open("Repl")).Write("");
    ASSERT_TRUE(held.back().Read());
  }
  const auto full = [&] {
    return Fails(api_.Start("List", "").Finish(), Code::kResourceExhausted, "--max-rpcs");
  };
  for (const auto& command : commands) {
    std::optional<Process> client;
    ASSERT_TRUE(Eventually([&] {
      // It may be refused while our own call has the place.
      if (!client || !client->Running()) {
        std::vector<std::string> argv = command;
        argv.insert(argv.begin(), LuactlPath());
        client.emplace(argv, ProcessOptions{.env = {{"LUAD_ADDR", api_.address()},
                                                    {"LUAD_TOKEN", api_.token()}},
                                            .pipe_input = true});
        return false;
      }
      return full() && full();
    })) << command[0];
    client->Signal(SIGKILL);
    ASSERT_TRUE(Eventually([&] { return !full(); })) << command[0];
  }
}

}  // namespace
}  // namespace luad::test
