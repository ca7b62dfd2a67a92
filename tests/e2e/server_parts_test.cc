// Parts of the daemon whose edges are easier to reach without it.

#include <google/protobuf/descriptor.pb.h>

#include <cmath>
#include <limits>
#include <random>

#include "common/utf8.h"
#include "server/events/backlog.h"
#include "server/handlers/call_window.h"
#include "server/machine.h"
#include "server/plain.h"
#include "server/rpc/server.h"
#include "server/state/turns.h"
#include "tests/e2e/api.h"

namespace luad::server {
namespace {

using namespace std::string_literals;
using test::Code;
using test::Fails;
using test::FromJson;
using test::Is;

absl::StatusOr<std::string> PackNumber(double number) {
  PlainValue value;
  value.set_number_value(number);
  return PlainToPacked(value, "v");
}

absl::StatusOr<PlainValue> Unpack(const std::string& packed, size_t room_bytes = kMiB) {
  PlainValue value;
  if (absl::Status status = PackedToPlain(packed, "v", room_bytes, value); !status.ok())
    return status;
  return value;
}

void Randomize(PlainValue& value, std::mt19937& random, int depth) {
  const size_t size = random() % 5;
  switch (random() % (depth < 4 ? 7 : 5)) {
    case 0:
      return value.set_null_value(google::protobuf::NULL_VALUE);
    case 1:
      return value.set_bool_value(size % 2 == 0);
    case 2:
      return value.set_number_value(static_cast<int32_t>(random()) >> random() % 32);
    case 3:
      return value.set_number_value(std::uniform_real_distribution(-1e9, 1e9)(random));
    case 4:
      return value.set_string_value(std::string(random() % 200, 's'));
    case 5:
      value.mutable_list_value();
      for (size_t i = 0; i < size; ++i) {
        Randomize(*value.mutable_list_value()->add_values(), random, depth + 1);
      }
      return;
    default:
      auto& fields = *value.mutable_struct_value()->mutable_fields();
      for (size_t i = 0; i < size; ++i) {
        Randomize(fields[std::string(i * 40, 'k')], random, depth + 1);
      }
  }
}

TEST(Plain, RandomValuesComeBackAndNeverPassTheirRoom) {
  std::mt19937 random(1);
  for (int i = 0; i < 500; ++i) {
    PlainValue value;
    Randomize(value, random, 0);
    const std::string packed = PlainToPacked(value, "v").value();
    ASSERT_EQ(Unpack(packed).value().DebugString(), value.DebugString());
    ASSERT_FALSE(Unpack(packed, value.ByteSizeLong() - 1).ok());
  }
}

TEST(Plain, WholeNumbersAreExactBelowTwoToThe53) {
  EXPECT_EQ(PackNumber(0x1p53 - 1).value(), "\xcf\x00\x1f\xff\xff\xff\xff\xff\xff"s);
  EXPECT_EQ(PackNumber(1 - 0x1p53).value(), "\xd3\xff\xe0\0\0\0\0\0\x01"s);
  EXPECT_EQ(Unpack(*PackNumber(0x1p53 - 1)).value().number_value(), 0x1p53 - 1);
  EXPECT_EQ(Unpack(*PackNumber(1 - 0x1p53)).value().number_value(), 1 - 0x1p53);
  for (const double number : {0x1p53, -0x1p53, 1e300}) {
    EXPECT_TRUE(Fails(PackNumber(number), Code::kInvalidArgument, "2^53"));
  }
  EXPECT_TRUE(
      Fails(Unpack("\xcf\x00\x20\0\0\0\0\0\0"s), Code::kInvalidArgument, " 9007199254740992"));
  EXPECT_TRUE(
      Fails(Unpack("\xd3\xff\xe0\0\0\0\0\0\0"s), Code::kInvalidArgument, "-9007199254740992"));
  // A float of any size is exact.
  EXPECT_EQ(Unpack("\xcb\x43\xf0\0\0\0\0\0\0"s).value().number_value(), 0x1p64);
}

TEST(Plain, RefusesWhatJsonCannotWrite) {
  const auto refused = [](const auto& result, const std::string& text) {
    return Fails(result, Code::kInvalidArgument, text);
  };
  EXPECT_TRUE(refused(PackNumber(std::nan("")), "NaN"));
  EXPECT_TRUE(refused(PackNumber(-std::numeric_limits<double>::infinity()), "infinity"));
  EXPECT_TRUE(refused(PlainToPacked(PlainValue(), "v"), "no kind"));
  EXPECT_TRUE(refused(Unpack("\xca\x7f\x80\0\0"s), "infinity"));
  EXPECT_TRUE(refused(Unpack("\x81\xc3\x01"), "v: the plain form cannot hold a boolean key"));
  EXPECT_TRUE(refused(Unpack("\x81\x90\x01"), "a table as a key"));
  EXPECT_TRUE(refused(Unpack("\x81\xa1\xff\x01"), "a key that is not UTF-8"));
  EXPECT_TRUE(refused(Unpack("\x82\xa1\x37\xc0\x07\x01"), "the number 7 and the string \"7\""));
  EXPECT_TRUE(refused(Unpack("\x81\xa2\x61\n\x81\xfb\xc4\x01\xff"), "v[\"a\\n\"][-5]: "));
}

TEST(Plain, NestsThirtyLevels) {
  const std::string deepest = std::string(29, '\x91') + "\x90";
  PlainValue value = Unpack(deepest).value();
  EXPECT_EQ(PlainToPacked(value, "v").value(), deepest);
  EXPECT_TRUE(Fails(Unpack("\x91" + deepest), Code::kInvalidArgument, "more than 30 levels"));

  PlainValue outer;
  *outer.mutable_list_value()->add_values() = value;
  EXPECT_TRUE(Fails(PlainToPacked(outer, "v"), Code::kInvalidArgument, "more than 30 levels"));
  EXPECT_EQ(PlainToPacked(outer.list_value().values(), "item").value(), "\x91" + deepest);
}

TEST(Utf8, ReplacesEachStrayByteAndCutsBetweenCharacters) {
  EXPECT_EQ(ToUtf8("é\xed\xa0\x80😀\xc0\xafz\xe2\x82"), "é���😀��z��");
  EXPECT_EQ(Utf8Prefix("a😀b", 4), "a");
  EXPECT_EQ(Utf8Prefix("a😀b", 5), "a😀");
  EXPECT_EQ(Abridge("ééééééé", 6), "é...éé");
}

TEST(Backlog, OutputClosesUpWhereProgressWasReplaced) {
  Backlog backlog;
  backlog.AddOutput("a");
  backlog.AddProgress({1, 2});
  backlog.AddOutput("b");
  backlog.Add(Emitted{"\x01"});
  backlog.AddOutput("c");
  backlog.AddProgress({2, 2});
  EXPECT_EQ(std::get<Output>(backlog.Take().value()).bytes, "ab");
  EXPECT_EQ(std::get<Emitted>(backlog.Take().value()).packed_value, "\x01");
  EXPECT_EQ(std::get<Output>(backlog.Take().value()).bytes, "c");
  EXPECT_EQ(std::get<Progress>(backlog.Take().value()).done, 2);
  EXPECT_EQ(backlog.bytes(), 0);
}

TEST(Machine, ObeysTheTightestControlGroup) {
  test::TempDir v2;
  v2.Write("proc/self/cgroup", "0::/a/b\n");
  v2.Write("sys/fs/cgroup/a/memory.max", "1048576\n");
  v2.Write("sys/fs/cgroup/a/cpu.max", "max 100000\n");
  v2.Write("sys/fs/cgroup/a/b/memory.max", "max\n");
  v2.Write("sys/fs/cgroup/a/b/cpu.max", "50000 100000\n");
  EXPECT_EQ(MeasureMachine(v2.path()).memory_bytes, kMiB);
  EXPECT_EQ(MeasureMachine(v2.path()).cores, 1);

  test::TempDir v1;
  v1.Write("proc/self/cgroup", "4:memory:/box\n3:cpu,cpuacct:/box\n");
  v1.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1024\n");
  v1.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  v1.Write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(MeasureMachine(v1.path()).memory_bytes, kKiB);
  EXPECT_EQ(MeasureMachine(v1.path()).cores, 1);
}

// Answers each request twice.
class Doubler final : public HandlerOf<PlainValue> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(PlainValue& request) override {
    if (request.has_null_value()) return absl::InvalidArgumentError("null");
    call().Write(request);
    call().Write(request);
    return absl::OkStatus();
  }
  void OnWritten() override { call().Read(); }
  void OnRequestsEnd() override { call().Finish(absl::OkStatus()); }
};

TEST(RpcServer, ServesTwoWayStreams) {
  google::protobuf::DescriptorPool pool(google::protobuf::DescriptorPool::generated_pool());
  const auto* file = pool.BuildFile(FromJson<google::protobuf::FileDescriptorProto>(R"({
      "name": "doubler.proto", "dependency": ["google/protobuf/struct.proto"],
      "service": [{"name": "Doubler", "method": [{
          "name": "Double", "clientStreaming": true, "serverStreaming": true,
          "inputType": "google.protobuf.Value", "outputType": "google.protobuf.Value"}]}]})"));
  const Route route = {file->service(0)->method(0), Role::kNone,
                       [](Call& call) { return std::make_shared<Doubler>(call); }};
  const auto server = RpcServer::Listen({.addresses = {Address::Parse("127.0.0.1:0").value()},
                                         .routes = {route},
                                         .message_bytes = kMiB})
                          .value();
  server->Start();
  const std::string address = server->addresses().at(0).ToDial();

  test::RpcCall call(address, "Doubler/Double", {});
  for (const std::string json : {"1", "[2]"}) {
    call.Write(FromJson<PlainValue>(json).SerializeAsString());
    EXPECT_TRUE(Is(test::Next<PlainValue>(call), json));
    EXPECT_TRUE(Is(test::Next<PlainValue>(call), json));
  }
  call.EndWrites();
  EXPECT_EQ(call.Finish(), absl::OkStatus());

  test::RpcCall refused(address, "Doubler/Double", {});
  refused.Write(FromJson<PlainValue>("null").SerializeAsString());
  EXPECT_TRUE(Fails(refused.Finish(), Code::kInvalidArgument, "null"));

  server->BeginShutdown();
  server->Stop(test::kPatience);
}

// The size of a window that has stayed full for `time`.
size_t After(Duration time, CallWindow& window) {
  for (; time > Duration::zero(); time -= CallWindow::kTick) window.OnTick(window.size());
  return window.size();
}

TEST(CallWindow, OpensPastWhatIsSafeOnlyAfterASilence) {
  using namespace std::chrono_literals;
  CallWindow window;
  EXPECT_EQ(window.size(), 16);
  EXPECT_EQ(After(1s, window), 256);
  EXPECT_EQ(After(1s, window), 512);

  window.OnAnswers(1, 4 * kMiB);
  EXPECT_EQ(window.size(), 4);
  EXPECT_EQ(After(10s, window), 64);
  window.OnAnswers(1, 100);
  EXPECT_EQ(After(10s, window), 64);
  EXPECT_EQ(After(70s, window), kStreamCalls);

  window.OnAnswers(256, 25'600);
  EXPECT_EQ(window.size(), kStreamCalls);
}

TEST(Turns, NamespacesAlternateAndEachKeepsItsOrder) {
  Turns turns(1);
  std::string order;
  for (const std::string work : {"a1", "a2", "a3", "b1", "b2", "c1"}) {
    turns.Add(work.substr(0, 1), [&order, work] { order += work; });
  }
  const Turns::Turn slow = turns.Take();
  const auto run_all = [&] {
    while (turns.ready()) {
      const Turns::Turn turn = turns.Take();
      turn.work();
      turns.End(turn.name_space);
    }
  };
  run_all();
  slow.work();
  turns.End(slow.name_space);
  run_all();
  EXPECT_EQ(order, "b1c1b2a1a2a3");
}

}  // namespace
}  // namespace luad::server
