#include "tests/allocation/refusals.h"

#include <fmt/core.h>
#include <zlib.h>

#include <climits>

#include "luad/http.h"
#include "storage/sqlite_store.h"
#include "tests/codec/tree.h"
#include "tests/support/process.h"

namespace luad::testing {
namespace {

// Of everything that is counted. The neighbour proves that it can still have all of it.
constexpr size_t kQuota = 64;
// For the neighbour's own stacks, which grow and shrink.
constexpr size_t kSlackBytes = 2 * kKiB;

void Serve(test::HttpExchange& exchange) {
  if (exchange.target == "/echo") {
    exchange.Reply(200, exchange.body);
  } else if (exchange.target == "/compressed") {
    const std::vector<Bytef> plain(1000, 'x');
    std::string body(plain.size(), '\0');
    uLongf size = body.size();
    compress(reinterpret_cast<Bytef*>(body.data()), &size, plain.data(), plain.size());
    exchange.Reply(200, body.substr(0, size), {"Content-Encoding: deflate"});
  } else if (exchange.target == "/hang") {
    exchange.AwaitHangUp();
  } else {
    exchange.Close();
  }
}

}  // namespace

RefusalTest::RefusalTest() : server_(Serve) {
  const std::filesystem::path tests = std::filesystem::path(LUAD_SOURCE_DIR) / "tests";
  options.lua_path = {tests / "lua", tests / "allocation"};
  options.limits.workers = options.limits.parked_waits = options.limits.named_channels = kQuota;
  options.limits.namespace_share.percent = 100;
  options.refuse_allocation = [this](const ScriptSpec& spec) { return Refuses(spec); };
  options.store = storage::OpenStore(storage::Database::Open(folder_.path()).value()).value();

  HttpOptions http = {.allow = {ParseHttpRule(server_.address()).value()}};
  http.limits.requests = kQuota;
  http.limits.namespace_share.percent = 100;
  options.http = HttpClient::Create(http).value();

  const std::string name_space(kDefaultNamespace);
  options.secrets = {{{name_space, "key"}, std::string(100, 's')},
                     {{name_space, "quota"}, std::to_string(kQuota)},
                     {{name_space, "url"}, server_.Url()}};
  neighbour_ = Deploy(test::ReadFile(tests / "allocation/neighbour.lua"), "neighbour");
}

void RefusalTest::ArmAtOutput(std::shared_ptr<testing::Run> run) {
  const std::lock_guard lock(mutex_);
  trigger_ = std::move(run);
}

bool RefusalTest::Refuses(const ScriptSpec& spec) {
  if (spec.name == "neighbour.lua") return false;
  const std::lock_guard lock(mutex_);
  armed_ = armed_ || (trigger_ && !trigger_->output().empty());
  if (!armed_) return false;
  ++allocations_;
  return allocations_ >= first_refused_ && allocations_ <= last_refused_;
}

void RefusalTest::Arm() {
  const std::lock_guard lock(mutex_);
  armed_ = true;
}

RefusalTest::Attempted RefusalTest::Attempt(int first, int last, const Action& action) {
  std::unique_lock lock(mutex_);
  allocations_ = 0;
  first_refused_ = first;
  last_refused_ = last;
  lock.unlock();
  std::string result = action();
  lock.lock();
  armed_ = false;
  trigger_ = nullptr;
  return {std::move(result), allocations_ >= first};
}

RefusalTest::Round RefusalTest::RefuseEach(const std::string& expected, const Action& action) {
  Round round = {.least_bytes = CollectedBytes()};
  for (const bool lasting : {false, true}) {
    for (int n = 1; !HasFailure(); ++n) {
      const Attempted attempt = Attempt(n, lasting ? INT_MAX : n, action);
      round.least_bytes = std::min(round.least_bytes, CollectedBytes());
      const bool excused =
          attempt.was_refused && (attempt.result == "memory" || attempt.result == kOtherSideFailed);
      EXPECT_TRUE(excused || attempt.result == expected) << fmt::format(
          "refusing allocation {}{} gave {}", n, lasting ? " and all later" : "", attempt.result);
      if (!attempt.was_refused) break;
      ++round.refused;
    }
  }
  return round;
}

int RefusalTest::Sweep(const std::string& expected, const Action& action) {
  // What the runtime makes on first use and keeps is no leak.
  EXPECT_EQ(Attempt(INT_MAX, INT_MAX, action).result, expected);
  Round round = RefuseEach(expected, action);
  const auto is_back = [&] { return CollectedBytes() <= round.least_bytes + kSlackBytes; };
  // Nor is it one that the VM's table of strings has grown. A leak happens again.
  if (!is_back()) {
    round = RefuseEach(expected, action);
    EXPECT_TRUE(test::Eventually(is_back))
        << CollectedBytes() - round.least_bytes << " bytes leaked";
  }
  EXPECT_EQ(AskNeighbour("use_shared"), "[]");
  return round.refused;
}

std::string RefusalTest::Ending(testing::Run& run) {
  const Outcome& outcome = run.outcome();
  return Ending(outcome.failure, outcome.packed_results);
}

std::string RefusalTest::Ending(const std::optional<Failure>& failure, std::string_view results) {
  const auto describe = [](std::string_view packed) {
    return test::Describe(test::ReadPacked(packed, ValueLimits().depth).value());
  };
  if (!failure) return describe(results);
  if (failure->kind == ErrorKind::kMemory) return "memory";
  return fmt::format("{}: {}{}", ErrorKindName(failure->kind), failure->message,
                     failure->packed_value.empty() ? "" : " " + describe(failure->packed_value));
}

std::string RefusalTest::EndWithLine(std::unique_ptr<Repl> repl, std::string_view line,
                                     Answers& answers, testing::Run& run) {
  repl->Run(line);
  const Answer answer = answers.Next();
  repl.reset();
  EXPECT_THAT(run.kind(), ::testing::AnyOf("ok", "memory")) << run.transcript();
  return answer.refusal.ok() ? Ending(answer.failure, answer.packed_results) : Ending(run);
}

std::string RefusalTest::AskNeighbour(std::string_view function) {
  Client client = Connect("neighbour");
  client.Send(function, {}, test::kPatience);
  return client.Next();
}

size_t RefusalTest::CollectedBytes() {
  EXPECT_EQ(AskNeighbour("count"), fmt::format("[{}]", ++neighbour_calls_));
  return runtime().memory_bytes();
}

// Other threads give some of it back a little after the script has ended.
void RefusalTest::TearDown() {
  std::string answer;
  EXPECT_TRUE(test::Eventually([&] { return (answer = AskNeighbour("fill_quotas")) == "[]"; }))
      << answer;
  EXPECT_TRUE(test::Eventually([this] {
    return runtime().Scripts(kDefaultNamespace).size() == 1 &&
           neighbour_.service->counts().in_flight == 0;
  }));
  // The hook must not outlive this part of the fixture.
  runtime().Shutdown();
}

}  // namespace luad::testing
