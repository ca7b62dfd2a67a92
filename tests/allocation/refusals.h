// Refuses each of a script's allocations in turn, through the path that the hard limit takes.

#pragma once

#include <functional>

#include "tests/http/http_server.h"
#include "tests/runtime/service_harness.h"
#include "tests/support/temp_dir.h"

namespace luad::testing {

// Its runtime has a store, an HTTP server, small quotas, and neighbour.lua as the service
// "neighbour", which is never refused anything.
class RefusalTest : public ServiceTest {
 protected:
  // Runs a script, arms the refusals on the way, and gives its Ending.
  using Action = std::function<std::string()>;

  // The ending of a script whose child or service failed as `memory`.
  static constexpr std::string_view kOtherSideFailed = R"(["the other side ran out of memory"])";

  RefusalTest();
  // Checks that every quota is free again.
  void TearDown() override;

  // Runs `action` with its first allocation refused, then with its second, until a run gets through
  // untouched; and all that again with every later allocation refused as well. Each run must end as
  // `memory` or as `expected`, and leave the neighbour working. Afterwards their memory, locks and
  // places in queues must be free. Returns how many runs met a refusal.
  int Sweep(const std::string& expected, const Action& action);

  // Allocations count from now on, or from the first output of `run`.
  void Arm();
  void ArmAtOutput(std::shared_ptr<testing::Run> run);

  // The results as a list, or "memory", or any other failure's kind, message and value.
  static std::string Ending(testing::Run& run);
  static std::string Ending(const std::optional<Failure>& failure, std::string_view results);
  // Runs a last line, and gives its ending once the REPL has ended.
  static std::string EndWithLine(std::unique_ptr<Repl> repl, std::string_view line,
                                 Answers& answers, testing::Run& run);

 private:
  struct Attempted {
    std::string result;
    bool was_refused;
  };

  struct Round {
    int refused = 0;
    size_t least_bytes;  // Of all counts, since any one may include a VM that is still closing.
  };

  bool Refuses(const ScriptSpec& spec);
  // Refuses the allocations with numbers from `first` to `last`.
  Attempted Attempt(int first, int last, const Action& action);
  Round RefuseEach(const std::string& expected, const Action& action);
  std::string AskNeighbour(std::string_view function);
  // The runtime's memory once the neighbour has collected the garbage.
  size_t CollectedBytes();

  test::TempDir folder_;
  test::HttpServer server_;
  Deployed neighbour_;
  int neighbour_calls_ = 0;

  std::mutex mutex_;  // For the rest, which the runtime's threads use too.
  std::shared_ptr<testing::Run> trigger_;
  bool armed_ = false;
  int allocations_ = 0;
  int first_refused_ = 0;
  int last_refused_ = 0;
};

}  // namespace luad::testing
