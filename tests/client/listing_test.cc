#include "client/listing.h"

#include "client/table.h"
#include "client/units.h"
#include "common/utf8.h"
#include "tests/client/messages.h"
#include "tests/client/testing.h"

namespace luad::client {
namespace {

const absl::Time kNow = absl::FromUnixSeconds(200'000);  // 1970-01-03 07:33:20 UTC.

TEST(Units, DurationsNeverRoundUpIntoTheNextUnit) {
  const std::vector<std::pair<int64_t, std::string>> cases = {{-5, "0.0ms"},
                                                              {349, "0.3ms"},
                                                              {9'999, "9.9ms"},
                                                              {999'999, "999ms"},
                                                              {59'999'999, "59.9s"},
                                                              {187'000'000, "3m07s"},
                                                              {3'599'999'999, "59m59s"},
                                                              {7'500'000'000, "2h05m"},
                                                              {273'600'000'000, "3d04h"}};
  for (const auto& [micros, text] : cases) {
    EXPECT_EQ(HumanDuration(absl::Microseconds(micros)), text);
  }
}

TEST(Units, SizesHaveAtMostFourDigits) {
  const std::vector<std::pair<uint64_t, std::string>> cases = {{0, "0B"},
                                                               {1023, "1023B"},
                                                               {1536, "1.5KiB"},
                                                               {10'239, "10KiB"},
                                                               {1'048'575, "1.0MiB"},
                                                               {64 << 20, "64MiB"},
                                                               {UINT64_MAX, "16EiB"}};
  for (const auto& [bytes, text] : cases) EXPECT_EQ(HumanSize(bytes), text);
}

TEST(Table, AlignsByWhatTheTerminalShows) {
  Table table({{"NAME"}, {"N", true}, {"UNUSED", false, true}, {"NOTE", false, true}});
  table.AddRow({"日本語", "1", "", ""});
  table.AddRow({"é\x1B", "100", "", "a\tb\nc"});
  EXPECT_EQ(table.Render(), R"(NAME      N  NOTE
日本語    1  -
é\x1B   100  a\tb\nc
)");
}

TEST(TableProperty, AnyCellTakesOneBoundedLineOfText) {
  Random random;
  for (int i = 0; i < 300; ++i) {
    Table table({{"A"}, {"B"}});
    for (int row = 0; row < 3; ++row) table.AddRow({random.Bytes(1000), random.Bytes(8)});
    const std::string text = table.Render();
    ASSERT_TRUE(IsUtf8(text));
    ASSERT_EQ(std::ranges::count_if(text, [](unsigned char byte) { return byte < 0x20; }), 4);
    ASSERT_EQ(std::ranges::count(text, '\n'), 4);
    ASSERT_LT(text.size(), 4U * 600);
  }
}

TEST(Listing, Scripts) {
  EXPECT_EQ(ListScripts({}, kNow), "ID  KIND  STATE  AGE  CPU  MEMORY  NAME\n");
  const std::vector scripts = {
      Message<v1::ScriptInfo>(R"(id: "a1" kind: "job" name: "my job.lua" state: "running"
          started { seconds: 199813 } usage { cpu { seconds: 4 nanos: 250000000 } }
          memory: 1536 workers: 2 progress { done: 1 total: 3 })"),
      Message<v1::ScriptInfo>(R"(id: "b2" kind: "job" name: "x\nb3  job" state: "failed"
          started { seconds: 20000 })")};
  EXPECT_EQ(ListScripts(scripts, kNow),
            R"(ID  KIND  STATE      AGE    CPU  MEMORY  WORKERS  PROGRESS  NAME
a1  job   running  3m07s   4.2s  1.5KiB        2       33%  my job.lua
b2  job   failed   2d02h  0.0ms       -        -         -  x\nb3  job
)");
}

TEST(Listing, Services) {
  const auto service = Message<v1::Service>(R"(name: "calc" version: 3 state: "restarting"
      functions: ["add", "\033[2J"] deployed { seconds: 199999 } workers: 1 calls: 12
      failed_calls: 1 restarts: 2 last_error { kind: "runtime" message: "a\nb" })");
  EXPECT_EQ(
      ListServices({&service, 1}, kNow),
      R"(NAME  VERSION  STATE        AGE  WORKERS  CALLS  FAILED  ACTIVE  RESTARTS  FUNCTIONS    LAST ERROR
calc        3  restarting  1.0s        1     12       1       0         2  add,\x1B[2J  runtime: a\nb
)");
  EXPECT_EQ(DescribeDeploy(service), R"(deployed calc version 3 on 1 worker: add, \x1B[2J)");
}

TEST(Listing, Tasks) {
  const auto inspection = Message<v1::InspectResponse>(R"(
      info { id: "a1" kind: "job" name: "j.lua" state: "running" started { seconds: 100000 } }
      groups { traceback: "j.lua:1: in f\033\n1 task:" count: 1
               tasks { name: "the main task" state: "runs" } }
      groups { count: 5
               tasks { name: "task 2" state: "waits\nin x" waited { seconds: 90000 } }
               tasks { name: "task 3" state: "waits in task.sleep" waited { seconds: 20 } } }
      omitted_tasks: 7)");
  EXPECT_EQ(DescribeTasks(inspection, kNow, absl::UTCTimeZone()),
            R"(ID  KIND  STATE      AGE    CPU  MEMORY  NAME
a1  job   running  1d03h  0.0ms       -  j.lua

1 task:
  the main task runs
  stack:
    j.lua:1: in f\x1B
    1 task:

5 tasks:
  task 2 waits\nin x, since 1970-01-02 06:33:20 (1d01h)
  task 3 waits in task.sleep, since 07:33:00 (20.0s)
  and 3 more

Not shown: 7 tasks with other stacks.
)");
}

}  // namespace
}  // namespace luad::client
