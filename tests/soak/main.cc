// luad_soak [SECONDS [SEED]] puts a private daemon under a mixed load, checks every result, and
// shows what the daemon holds meanwhile. It fails on a wrong result, on scripts or descriptors that
// stay, and on an exit that is not clean.

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <list>
#include <stdexcept>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/synchronization/mutex.h"
#include "tests/http/http_server.h"
#include "tests/soak/driver.h"
#include "tests/support/daemon.h"
#include "tests/support/footprint.h"

namespace luad::soak {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::array kNamespaces = {"red", "green", "blue"};
constexpr int kDriversPerNamespace = 2;

class Soak {
 public:
  void Run(std::chrono::seconds time, uint64_t seed) {
    fmt::print("seed {}\n\n{:>8} {:>12} {:>13} {:>12} {:>8}\n", seed, "", "operations",
               "resident MiB", "descriptors", "threads");
    const test::Footprint start = Report("start");
    Drive(time, seed);
    Report("end");
    AwaitIdle(start);
    Report("idle");
    fmt::print("\n");
    for (size_t i = 0; i < counts_.size(); ++i) {
      fmt::print("{:>9} {}\n", counts_[i].load(), Driver::Operations()[i].name);
    }
    if (const test::ProcessResult exit = daemon_.Stop(); exit.status != 0) {
      throw std::runtime_error(fmt::format("luad exited with {}:\n{}", exit.status, exit.err));
    }
  }

 private:
  [[nodiscard]] std::vector<std::string> Flags() const {
    // Kept connections would otherwise stay for longer than a short soak waits.
    std::vector<std::string> flags = {"--keep-http-connections-for", "1s"};
    for (const char* name_space : kNamespaces) {
      flags.push_back(fmt::format("--allow-http={}={}", name_space, echo_.address()));
    }
    return flags;
  }

  [[nodiscard]] client::ClientOptions OwnerIn(const char* name_space) const {
    return {.address = daemon_.address(), .token = daemon_.token(), .name_space = name_space};
  }

  test::Footprint Measure() { return test::Footprint::Of(daemon_.process().pid()); }

  test::Footprint Report(const std::string& when) {
    uint64_t total = 0;
    for (const auto& count : counts_) total += count;
    const test::Footprint now = Measure();
    fmt::print("{:>8} {:>12} {:>13.1f} {:>12} {:>8}\n", when, total,
               static_cast<double>(now.resident_bytes) / (1 << 20), now.descriptors, now.threads);
    (void)std::fflush(stdout);
    return now;
  }

  void Drive(std::chrono::seconds time, uint64_t seed) {
    const Clock::time_point start = Clock::now();
    const Clock::time_point end = start + time;
    std::list<std::future<void>> drivers;
    for (const char* name_space : kNamespaces) {
      for (int i = 0; i < kDriversPerNamespace; ++i) {
        // Names repeat from one namespace to the next, so a mix-up gives a wrong result.
        drivers.push_back(std::async(std::launch::async, [=, this, own = drivers.size()] {
          DriveOne(name_space, fmt::format("driver{}", i), seed * 1000 + own, end);
        }));
      }
    }
    for (auto minutes = 1min; start + minutes < end; ++minutes) {
      if (drivers.front().wait_until(start + minutes) == std::future_status::ready) break;
      Report(fmt::format("{} min", minutes.count()));
    }
    for (std::future<void>& driver : drivers) driver.get();
  }

  void DriveOne(const char* name_space, const std::string& name, uint64_t seed,
                Clock::time_point end) {
    std::string_view doing = "start";
    try {
      Driver driver(OwnerIn(name_space), name, echo_.Url("/"), seed);
      // First each once, however slow the machine.
      for (size_t step = 0; !failed_ && (step < counts_.size() || Clock::now() < end); ++step) {
        const size_t index = step < counts_.size() ? step : driver.Draw();
        const Driver::Operation& operation = Driver::Operations()[index];
        doing = operation.name;
        (driver.*operation.run)();
        ++counts_[index];
      }
      driver.Leave();
    } catch (const std::exception& error) {
      failed_ = true;
      throw std::runtime_error(fmt::format("{}/{}: {}: {}", name_space, name, doing, error.what()));
    }
  }

  void AwaitIdle(const test::Footprint& start) {
    for (const char* name_space : kNamespaces) {
      const auto client = client::Client::Create(OwnerIn(name_space)).value();
      if (!test::Eventually([&] { return client->List({}).value().scripts().empty(); })) {
        throw std::runtime_error(fmt::format("scripts are left in {}", name_space));
      }
    }
    // A namespace's HTTP thread has a poller and a bell.
    const size_t most = start.descriptors + 2 * kNamespaces.size();
    if (!test::Eventually([&] { return Measure().descriptors <= most; })) {
      throw std::runtime_error(fmt::format("{} descriptors are left", Measure().descriptors));
    }
    // Freed memory goes back in rounds, a second apart.
    for (size_t last = SIZE_MAX; Measure().resident_bytes < last - (1 << 20);) {
      last = Measure().resident_bytes;
      std::this_thread::sleep_for(1500ms);
    }
  }

  test::HttpServer echo_{[](test::HttpExchange& exchange) { exchange.Reply(200, exchange.body); }};
  test::Daemon daemon_{{.flags = Flags()}};
  std::vector<std::atomic<uint64_t>> counts_ = decltype(counts_)(Driver::Operations().size());
  std::atomic<bool> failed_ = false;
};

}  // namespace
}  // namespace luad::soak

int main(int argc, char** argv) {
  uint32_t seconds = 60;
  uint64_t seed = 1;
  if (argc > 3 || (argc > 1 && !absl::SimpleAtoi(argv[1], &seconds)) ||
      (argc > 2 && !absl::SimpleAtoi(argv[2], &seed))) {
    (void)std::fputs("usage: luad_soak [SECONDS [SEED]], both whole numbers\n", stderr);
    return 2;
  }
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  try {
    luad::soak::Soak().Run(std::chrono::seconds(seconds), seed);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "soak: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
