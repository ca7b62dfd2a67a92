#include "tests/runaway/neighbour.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

namespace luad::runaway {
namespace {

using google::protobuf::util::TimeUtil;

constexpr size_t kKeptOutputBytes = 64 * kKiB;

// It uses a string's method and a table, which a runaway might have spoiled.
std::string AskForSum(const client::Client& client, int number) {
  v1::ScriptRequest request;
  request.set_source("local t = {...} return ('%d'):format(t[1] + 1)");
  request.add_args()->set_number_value(number);
  const auto reply = client.Eval(request);
  if (!reply.ok()) return "the neighbour was refused: " + reply.status().ToString();
  const bool right =
      reply->results_size() == 1 && reply->results(0).string_value() == std::to_string(number + 1);
  return right ? "" : "the neighbour got " + reply->ShortDebugString();
}

}  // namespace

Runner RunnerFor(const client::Client& client, std::function<void()> on_output) {
  return [&client, on_output = std::move(on_output)](const ScriptSpec& spec) -> Ending {
    v1::ScriptRequest request;
    request.set_source(spec.source);
    request.set_isolated(spec.isolated);
    for (const ModuleSource& source : spec.modules) {
      v1::Module& module = *request.add_modules();
      module.set_name(source.name);
      module.set_file(source.file);
      module.set_source(source.source);
    }
    v1::Limits& limits = *request.mutable_limits();
    *limits.mutable_cpu() = TimeUtil::NanosecondsToDuration(spec.limits.cpu.count());
    *limits.mutable_timeout() = TimeUtil::NanosecondsToDuration(spec.limits.timeout.count());
    limits.set_memory(spec.limits.memory_bytes);
    Ending ending;
    const absl::Status status = client.Run(request, [&](const v1::RunResponse& event) {
      if (event.has_output() && on_output) on_output();
      if (ending.output.size() < kKeptOutputBytes) ending.output += event.output().text();
      ending.kind = event.finished().error().kind();
      ending.message = event.finished().error().message();
      return absl::OkStatus();
    });
    return status.ok() ? ending : Ending{"rpc", status.ToString(), ""};
  };
}

Encounter RunBesideNeighbour(const client::Client& client, const client::Client& neighbour,
                             const Entry& entry, size_t memory_bytes, Duration time) {
  using Clock = std::chrono::steady_clock;
  // A stall is measured short by this much at most.
  constexpr std::chrono::microseconds kPause(200);
  // What a runaway leaves behind is freed after its end.
  constexpr int kAftermathParts = 4;

  std::atomic<bool> began = false;
  auto ending = std::async(std::launch::async, [&] {
    Ending ended = RunEntry(RunnerFor(client, [&] { began = true; }), entry, memory_bytes, time);
    std::this_thread::sleep_for(time / kAftermathParts);
    return ended;
  });
  Encounter encounter;
  int number = 0;
  do {
    const bool counts = began;
    const Clock::time_point asked = Clock::now();
    encounter.problem = AskForSum(neighbour, ++number);
    const Duration delay = counts ? Clock::now() - asked : Duration();
    encounter.worst_delay = std::max(encounter.worst_delay, delay);
  } while (encounter.problem.empty() && ending.wait_for(kPause) != std::future_status::ready);
  encounter.problem += Mismatch(entry, ending.get());
  return encounter;
}

}  // namespace luad::runaway
