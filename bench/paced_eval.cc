// Calls Eval at the times in a file (seconds from the start), and prints each call's latency in
// seconds. Latency counts from when a call was due, so a stall shows in every call that it delays.

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string_view>
#include <thread>
#include <vector>

#include "client/client.h"
#include "fmt/core.h"

namespace luad::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Enough that a slow reply does not hold up the calls after it.
constexpr int kCallers = 32;
constexpr int kWarmUpCalls = 20;

[[noreturn]] void Fail(std::string_view problem) {
  fmt::print(stderr, "{}\n", problem);
  std::_Exit(1);  // Other threads are in the middle of calls.
}

void CheckedEval(const client::Client& client, double number) {
  v1::ScriptRequest request;
  request.set_source("local a, b = ... return a + b");
  request.add_args()->set_number_value(number);
  request.add_args()->set_number_value(1);
  const auto reply = client.Eval(request);
  if (!reply.ok()) Fail(reply.status().ToString());
  if (reply->results_size() != 1 || reply->results(0).number_value() != number + 1) {
    Fail("wrong reply: " + reply->ShortDebugString());
  }
}

std::vector<Seconds> Measure(const client::Client& client, const std::vector<double>& schedule) {
  for (int i = 0; i < kWarmUpCalls; ++i) CheckedEval(client, i);

  std::vector<Seconds> latencies(schedule.size());
  std::atomic<size_t> next = 0;
  const auto start = Clock::now() + std::chrono::milliseconds(50);  // Once all threads are up.
  std::vector<std::thread> callers(kCallers);
  for (auto& caller : callers) {
    caller = std::thread([&] {
      for (size_t call = next++; call < schedule.size(); call = next++) {
        const auto due = start + std::chrono::round<Clock::duration>(Seconds(schedule[call]));
        std::this_thread::sleep_until(due);
        CheckedEval(client, static_cast<double>(call));
        latencies[call] = Clock::now() - due;
      }
    });
  }
  for (auto& caller : callers) caller.join();
  return latencies;
}

}  // namespace
}  // namespace luad::bench

int main(int argc, char** argv) {
  using luad::bench::Fail;
  const char* address = std::getenv("LUAD_ADDR");
  const char* token = std::getenv("LUAD_TOKEN");
  if (argc != 2 || address == nullptr || token == nullptr) {
    Fail("usage: LUAD_ADDR=... LUAD_TOKEN=... paced_eval SCHEDULE_FILE");
  }
  std::ifstream file(argv[1]);
  const std::vector<double> schedule(std::istream_iterator<double>(file), {});
  if (!file.eof()) Fail(fmt::format("cannot read times from {}", argv[1]));

  const auto client = luad::client::Client::Create({.address = address, .token = token});
  if (!client.ok()) Fail(client.status().ToString());
  for (const auto latency : luad::bench::Measure(**client, schedule)) {
    fmt::print("{}\n", latency.count());
  }
}
