// Every runaway ends with its error in the real daemon, while a neighbour gets right answers.

#include "tests/support/daemon.h"

#include "tests/runaway/neighbour.h"
#include "tests/runaway/testing.h"

namespace luad::runaway {
namespace {

using RunawayInDaemon = ::testing::TestWithParam<size_t>;

TEST_P(RunawayInDaemon, EndsAtItsLimitBesideANeighbour) {
  const test::Daemon daemon;
  const auto client =
      client::Client::Create({.address = daemon.address(), .token = daemon.token()}).value();
  for (const Entry& entry : ListPart(RunnerFor(*client), GetParam())) {
    EXPECT_EQ(RunBesideNeighbour(*client, *client, entry, MemoryFor(entry), kTime).problem, "")
        << entry.title();
  }
}

INSTANTIATE_TEST_SUITE_P(Part, RunawayInDaemon, ::testing::Range<size_t>(0, kParts));

}  // namespace
}  // namespace luad::runaway
