// What only the runtime's own process can see of the catalogue.

#include "tests/runaway/testing.h"
#include "tests/runtime/harness.h"
#include "tests/support/process.h"

namespace luad::runaway {
namespace {

class RunawayInRuntime : public testing::RuntimeTest, public ::testing::WithParamInterface<size_t> {
 protected:
  size_t MemoryAfterCollection() {
    EXPECT_EQ(Transcript("collectgarbage()"), "");
    return runtime().memory_bytes();
  }

  const Runner run = [this](const ScriptSpec& spec) -> Ending {
    const auto script = Start(spec);
    const std::string kind = script->kind();
    return {kind == "ok" ? "" : kind, script->message(), script->output()};
  };
};

TEST_P(RunawayInRuntime, GivesItsMemoryBack) {
  // The VM's own tables keep the size that they have grown to.
  constexpr size_t kSlackBytes = 64 * kKiB;
  const std::vector<Entry> entries = ListPart(run, GetParam());
  const size_t baseline = MemoryAfterCollection();
  for (const Entry& entry : entries) {
    EXPECT_EQ(Mismatch(entry, RunEntry(run, entry, MemoryFor(entry), kTime)), "") << entry.title();
    ASSERT_TRUE(test::Eventually([&] { return MemoryAfterCollection() <= baseline + kSlackBytes; }))
        << entry.title() << " left " << runtime().memory_bytes() - baseline << " bytes";
  }
}

// The call is its task's whole body, so only a poll inside it can make it time out. Without one it
// would run to its end, and give `true`. How soon that poll comes is for the benchmark to tell.
TEST_P(RunawayInRuntime, IsInterruptedInsideALongStep) {
  for (const Entry& entry : ListPart(run, GetParam())) {
    if (!entry.is_step) continue;
    const Ending ending = InterruptStep(run, entry);
    EXPECT_THAT(ending.output + ending.message, ::testing::EndsWith("false\ttimeout\n"))
        << entry.title();
  }
}

INSTANTIATE_TEST_SUITE_P(Part, RunawayInRuntime, ::testing::Range<size_t>(0, kParts));

}  // namespace
}  // namespace luad::runaway
