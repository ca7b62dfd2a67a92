// Runs one entry of the catalogue of runaway scripts under the default memory limit, and prints its
// neighbour's worst delay in seconds. With no arguments, it lists the entries.

#include <algorithm>

#include "bench/driver.h"
#include "tests/runaway/neighbour.h"

int main(int argc, char** argv) try {
  using luad::bench::Fail;
  namespace runaway = luad::runaway;
  if (argc != 1 && argc != 3) Fail("usage: runaway [TITLE MILLISECONDS]");
  const auto client = luad::bench::Connect();
  const auto entries = runaway::ListEntries(runaway::RunnerFor(*client));
  if (argc == 1) {
    for (const auto& entry : entries) {
      fmt::print("{}\t{}\t{}\n", entry.title(), entry.kind, entry.cause);
    }
    return 0;
  }

  const auto entry = std::ranges::find(entries, argv[1], &runaway::Entry::title);
  if (entry == entries.end()) Fail("there is no such entry");
  const auto [problem, worst_delay] = runaway::RunBesideNeighbour(
      *client, *luad::bench::Connect(), *entry, luad::ScriptLimits().memory_bytes,
      std::chrono::milliseconds(std::stoi(argv[2])));
  if (!problem.empty()) Fail(problem);
  fmt::print("{}\n", std::chrono::duration<double>(worst_delay).count());
} catch (const std::exception& error) {
  luad::bench::Fail(error.what());
}
