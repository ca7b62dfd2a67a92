// Makes an Eval or a Call at the times in a file (seconds from the start), and prints each one's
// latency in seconds. That counts from when it was due, so a stall shows in every call that it
// delays.

#include <atomic>
#include <chrono>
#include <fstream>
#include <functional>
#include <iterator>
#include <string_view>
#include <thread>
#include <vector>

#include "bench/driver.h"

namespace luad::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Enough that a slow reply does not hold up the calls after it.
constexpr int kCallers = 32;
constexpr int kWarmUpCalls = 20;

// Has `send` add one to `number`.
template <typename Request, typename Send>
void CheckSum(Request request, Send send, double number) {
  request.add_args()->set_number_value(number);
  request.add_args()->set_number_value(1);
  const auto reply = OrFail(send(request));
  if (reply.results_size() != 1 || reply.results(0).number_value() != number + 1) {
    Fail("wrong reply: " + reply.ShortDebugString());
  }
}

void AddByEval(const client::Client& client, double number) {
  v1::ScriptRequest request;
  request.set_source("local a, b = ... return a + b");
  CheckSum(request, std::bind_front(&client::Client::Eval, &client), number);
}

void AddByCall(const client::Client& client, double number) {
  v1::CallRequest request;
  request.set_service("bench");
  request.set_function("add");
  CheckSum(request, std::bind_front(&client::Client::Call, &client), number);
}

std::vector<Seconds> Measure(const client::Client& client, decltype(AddByEval)& add,
                             const std::vector<double>& schedule) {
  for (int i = 0; i < kWarmUpCalls; ++i) add(client, i);

  std::vector<Seconds> latencies(schedule.size());
  std::atomic<size_t> next = 0;
  const auto start = Clock::now() + std::chrono::milliseconds(50);  // Once all threads are up.
  std::vector<std::thread> callers(kCallers);
  for (auto& caller : callers) {
    caller = std::thread([&] {
      for (size_t call = next++; call < schedule.size(); call = next++) {
        const auto due = start + std::chrono::round<Clock::duration>(Seconds(schedule[call]));
        std::this_thread::sleep_until(due);
        add(client, static_cast<double>(call));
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
  namespace bench = luad::bench;
  if (argc != 3) bench::Fail("usage: paced_calls eval|call SCHEDULE_FILE");
  std::ifstream file(argv[2]);
  const std::vector<double> schedule(std::istream_iterator<double>(file), {});
  if (!file.eof()) bench::Fail(fmt::format("cannot read times from {}", argv[2]));

  auto& add = std::string_view(argv[1]) == "call" ? bench::AddByCall : bench::AddByEval;
  for (const auto latency : bench::Measure(*bench::Connect(), add, schedule)) {
    fmt::print("{}\n", latency.count());
  }
}
