// The module `store` on a real database. See also the Lua files here.

#include <set>
#include <thread>

#include "storage/sqlite_store.h"
#include "tests/runtime/harness.h"
#include "tests/store/testing.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace luad::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

// A base, so that it outlives the runtime.
struct Folder {
  test::TempDir folder;
};

class StoreTest : public Folder, public RuntimeTest {
 protected:
  void SetUp() override { Open({}); }

  // Before the first script.
  void Open(storage::StoreLimits limits) {
    options.store.reset();
    database.reset();
    database = storage::Database::Open(folder.path()).value();
    options.store = storage::OpenStore(database, limits).value();
    options.lua_path = {std::filesystem::path(LUAD_SOURCE_DIR) / "tests/lua"};
  }

  // Runs a script on a runtime that ends with it, so that Open may follow.
  std::string Once(std::string source) {
    const auto run = std::make_shared<testing::Run>();
    const auto runtime = Runtime::Create(options).value();
    ScriptSpec spec;
    spec.source = std::move(source);
    run->script = runtime->Start(spec, run).value();
    return run->transcript();
  }

  void ExpectFilePasses(const std::string& name) {
    ScriptSpec spec;
    spec.name = name;
    spec.source = test::ReadFile(std::filesystem::path(LUAD_SOURCE_DIR) / "tests/store" / name);
    spec.limits.cpu = 100s;
    const auto run = Start(spec);
    ASSERT_EQ(run->kind(), "ok") << run->transcript() << "\n" << run->outcome().failure->traceback;
  }

  int64_t Number(storage::Sql sql) { return testing::Number(*database, sql); }

  // Runs `source` with the writer stalled until the script prints "queued".
  std::shared_ptr<testing::Run> StartStalled(std::string source) {
    const StalledWriter stalled(*database);
    auto run = Start(std::move(source));
    EXPECT_TRUE(run->WaitForOutput("queued\n")) << run->transcript();
    return run;
  }

  // Has a script loop inside an update of "k".
  std::shared_ptr<testing::Run> StartHolder(ScriptLimits limits = {.cpu = 100s}) {
    auto run = Start("store.update('k', function() print('in') while true do end end)", limits);
    EXPECT_TRUE(run->WaitForOutput("in"));
    return run;
  }

  std::shared_ptr<storage::Database> database;
};

class StoreWithCache : public StoreTest, public ::testing::WithParamInterface<size_t> {
  void SetUp() override { Open({.cache_bytes = GetParam()}); }
};

TEST_P(StoreWithCache, Module) { ExpectFilePasses("module_test.lua"); }
TEST_P(StoreWithCache, Model) { ExpectFilePasses("model_test.lua"); }

INSTANTIATE_TEST_SUITE_P(Bytes, StoreWithCache, ::testing::Values(0, 16 * kKiB, kMiB),
                         ::testing::PrintToStringParamName());

TEST_F(StoreTest, RaisesWithoutAStore) {
  options.store.reset();
  EXPECT_THAT(Transcript("store.get('k')"), HasSubstr("this host has no store"));
}

TEST_F(StoreTest, NamespacesAreSeparate) {
  ScriptSpec other;
  other.name_space = "defaul";
  other.source = "print(store.get('k'), store.get('tk'), store.scan()()) store.set('k', 2)";
  EXPECT_EQ(Transcript("store.set('k', 1)"), "");
  EXPECT_EQ(Start(other)->transcript(), "nil\tnil\n");
  EXPECT_EQ(Transcript("print(store.get('k'))"), "1\n");
}

TEST_F(StoreTest, ValuesAndExpirySurviveARestart) {
  EXPECT_EQ(Once("store.set('a', {1.0}) store.set('b', 2, 1000) store.set('c', 3, 0.1)"), "");
  Open({});
  EXPECT_EQ(Once("task.sleep(0.1) print(store.get('a')[1], store.get('b'), store.get('c'))"),
            "1.0\t2\tnil\n");
  EXPECT_TRUE(test::Eventually([&] { return Number("SELECT count(*) FROM store") == 2; }));
}

TEST_F(StoreTest, ExpiredKeysAreRemovedAndThenNothingHappens) {
  EXPECT_EQ(Transcript("for i = 1, 5000 do task.spawn(store.set, 'k' .. i, i, 0.01) end"), "");
  EXPECT_TRUE(test::Eventually([&] { return Number("SELECT count(*) FROM store") == 0; }));
  EXPECT_EQ(Number("SELECT bytes FROM store_namespaces"), 0);
  database->Drain();
  const uint64_t commits = database->commits();
  std::this_thread::sleep_for(600ms);
  EXPECT_EQ(database->commits(), commits);
}

TEST_F(StoreTest, WritesShareCommitsAndShowOnlyAfterThem) {
  EXPECT_EQ(Transcript("store.set('n', 0)"), "");
  const uint64_t before = database->commits();
  const auto run = StartStalled(R"(
    local tasks = {}
    for i = 1, 1000 do
      tasks[#tasks + 1] = task.spawn(store.set, 'k' .. i, i)
      tasks[#tasks + 1] = task.spawn(store.update, 'n', function(n) return n + 1 end)
    end
    task.yield()
    print(store.get('n'), store.get('k1'), store.wait('k2', 0.01), store.scan('k')())
    print(tasks[1]:status(), tasks[2]:status(), 'queued')
    for _, t in ipairs(tasks) do t:join() end
    print(store.get('n'), store.get('k1000')))");
  EXPECT_EQ(run->transcript(), "0\tnil\tnil\nrunning\trunning\tqueued\n1000\t1000\n");
  EXPECT_EQ(database->commits() - before, 2);  // One is the stall's.
}

TEST_F(StoreTest, AnUpdateThatChangesNothingNeedsNoCommit) {
  EXPECT_EQ(Transcript("store.set('k', 1)"), "");
  const StalledWriter stalled(*database);
  EXPECT_EQ(Transcript("print(store.update('k', math.abs), pcall(store.update, 'k', error))"),
            "1\tfalse\t1\n");
}

TEST_F(StoreTest, AnErrorInUpdateKeepsItsTraceback) {
  const auto run = Start("local function f()\nerror('no')\nend\nstore.update('k', f)");
  EXPECT_EQ(run->transcript(), "runtime: script:2: no");
  EXPECT_EQ(run->outcome().failure->traceback,
            "script:2: in function <script:1>\nscript:4: in main chunk");
}

TEST_F(StoreTest, ALoopInUpdateStallsOnlyTheKeysWriters) {
  EXPECT_EQ(Transcript("store.set('k', 1)"), "");
  const auto holder = StartHolder();
  const auto run = Start(R"(
    store.set('other', 2)
    print(store.get('k'), store.wait('k'), store.get('other'))
    print(task.timeout(0.01, store.set, 'k', 100))
    print(task.timeout(0.01, store.update, 'k', error))
    local update = task.spawn(store.update, 'k', function(n) return n + 1 end)
    task.yield()
    print('waiting')
    print(update:join()))");
  EXPECT_TRUE(run->WaitForOutput("waiting"));
  holder->script->Stop({ErrorKind::kCancelled, "enough"});
  EXPECT_EQ(run->transcript(), "1\t1\t2\nfalse\ttimeout\nfalse\ttimeout\nwaiting\n2\n");
}

TEST_F(StoreTest, InspectionNamesTheKeyAsSafeText) {
  const auto holder = StartHolder();
  const auto run = Start(R"(
    task.spawn(function() store.update('k', error) end)
    task.spawn(function() store.delete('k') end)
    task.yield()
    print('ready')
    store.wait('\27[2J\n\xff' .. ('x'):rep(1000)))");
  EXPECT_TRUE(run->WaitForOutput("ready"));
  const auto states = [&] {
    const auto result = std::make_shared<std::promise<Inspection>>();
    run->script->Inspect([result](Inspection seen) { result->set_value(std::move(seen)); });
    const Inspection inspection = result->get_future().get();
    std::set<std::string> found;
    for (const auto& group : inspection.groups) found.insert(group.tasks.at(0).state);
    return found;
  };
  EXPECT_TRUE(test::Eventually([&] { return !states().contains("runs"); }));
  EXPECT_THAT(states(),
              ::testing::ElementsAre(R"(waits for a value under the store's key "\x1b[2J\x0a\xff)" +
                                         std::string(25, 'x') + "...\"",
                                     "waits to update the store's key \"k\"",
                                     "waits to write the store's key \"k\""));
}

TEST_F(StoreTest, LimitsFreeTheKey) {
  const auto holder = StartHolder({.cpu = 50ms});
  EXPECT_EQ(Transcript("store.set('k', 1)"), "");
  EXPECT_EQ(holder->kind(), "cpu");
  for (const char* hog :
       {"local t = {} while true do t[#t + 1] = {} end", "return ('x'):rep(1 << 30)"}) {
    const std::string source = std::string("store.update('k', function() ") + hog + " end)";
    EXPECT_EQ(Start(source, {.memory_bytes = 4 * kMiB})->kind(), "memory");
  }
  EXPECT_EQ(Transcript("print(store.update('k', function(n) return n + 1 end))"), "2\n");
}

TEST_F(StoreTest, ATaskThatCannotRunIsNotGivenTheKey) {
  const auto holder = StartHolder();
  const auto busy =
      Start("task.spawn(store.update, 'k', error) task.yield() print('busy') while true do end",
            {.cpu = 100s});
  EXPECT_TRUE(busy->WaitForOutput("busy"));
  holder->script->Stop({ErrorKind::kCancelled, "enough"});
  EXPECT_EQ(Transcript("print(store.update('k', function() return 1 end))"), "1\n");
  EXPECT_FALSE(busy->ended());
}

TEST_F(StoreTest, ANamespaceHasALimit) {
  EXPECT_EQ(Once("store.set('big', ('x'):rep(9000))"), "");
  Open({.namespace_bytes = 8 * kKiB});
  EXPECT_EQ(Transcript(R"(
    print(pcall(store.set, 'k', 1))
    store.set('big', ('x'):rep(8500))
    store.delete('big')
    store.set('k', ('x'):rep(8000))
    print(#store.get('k'), (pcall(store.set, 'more', ('x'):rep(200))), store.get('more')))"),
            "false\tstore: the namespace would pass its limit of 8 KiB in the store\n"
            "8000\tfalse\tnil\n");
  ScriptSpec other;
  other.name_space = "other";
  other.source = "store.set('k', ('x'):rep(8000))";
  EXPECT_EQ(Start(other)->transcript(), "");
}

TEST_F(StoreTest, AFailedWriteFailsTheUpdatesThatSawItAndNoOthers) {
  Open({.namespace_bytes = 8 * kKiB});
  // The first value fills a batch, so that the rest are still staged when it fails.
  const auto run = StartStalled(R"(
    local tasks = {}
    local function start(...) tasks[#tasks + 1] = task.spawn(pcall, ...) end
    start(store.set, 'a', 'small')
    start(store.set, 'b', 'small')
    start(store.set, 'a', ('x'):rep(5 << 20))
    start(store.update, 'a', string.len)
    start(store.update, 'a', function() error('it is taken') end)
    start(store.update, 'b', string.len)
    start(store.set, 'a', 'fresh')
    start(store.update, 'a', string.upper)
    task.yield()
    print('queued')
    for _, t in ipairs(tasks) do io.write(tostring(select(2, t:join())):sub(1, 6), ' ') end
    print(store.get('a'), store.get('b')))");
  EXPECT_EQ(run->transcript(), "queued\ntrue true store: store: store: 5 true FRESH FRESH\t5\n");
}

TEST_F(StoreTest, AFailedWriteFailsTheUpdateThatIsLookingAtIt) {
  Open({.namespace_bytes = 8 * kKiB});
  const auto run = StartStalled(R"(
    local gate = channel.new(1)
    thread.spawn(function(gate)
      pcall(store.set, 'k', ('x'):rep(9000))
      gate:send(true)
    end, gate)
    repeat
      task.sleep(0.001)
      local ok, result = pcall(store.update, 'k', function(value)
        if not value then return nil end
        print('queued')
        while #gate == 0 do end
        return #value
      end)
      if not ok then print(result) end
    until #gate > 0
    print(store.get('k')))");
  EXPECT_EQ(run->transcript(),
            "queued\nstore: the namespace would pass its limit of 8 KiB in the store\nnil\n");
}

TEST_F(StoreTest, AFullDiskRaisesAndLosesNothing) {
  Open({.cache_bytes = 0});
  {
    const FullDisk full(kMiB);
    EXPECT_THAT(Transcript(R"(
      local done, problem = 0, nil
      local function fill()
        while not problem do
          local ok, result = pcall(store.update, 'list', function(old) return (old or '') .. ('x'):rep(1000) end)
          if ok then done = done + 1 else problem = result end
        end
      end
      task.all{fill, fill, fill, fill}
      print(problem, done > 0 and #store.get('list') == done * 1000))"),
                ::testing::MatchesRegex("store: the database cannot grow: .*\ttrue\n"));
  }
  EXPECT_EQ(Transcript("print(store.update('list', string.len) > 0)"), "true\n");
}

TEST_F(StoreTest, OnlyTheWritesThatDoNotFitFail) {
  const FullDisk full(512 * kKiB);
  const auto run = StartStalled(R"(
    local tasks = {}
    for i = 1, 100 do
      tasks[#tasks + 1] = task.spawn(pcall, store.update, 'n', function(n) return (n or 0) + 1 end)
      tasks[#tasks + 1] = task.spawn(pcall, store.set, 'k' .. i, ('x'):rep(i % 40 == 0 and 600000 or 1))
    end
    task.yield()
    print('queued')
    for i, t in ipairs(tasks) do if not t:join() then print(i // 2) end end
    print(store.get('n'), store.get('k40'), store.get('k41')))");
  EXPECT_EQ(run->transcript(), "queued\n40\n80\n100\tnil\tx\n");
  EXPECT_EQ(Number("SELECT count(*) FROM store"), 99);
}

TEST_F(StoreTest, ScriptsTakeTurnsAndKeysKeepTheirOrder) {
  std::shared_ptr<testing::Run> heavy;
  std::shared_ptr<testing::Run> light;
  {
    const StalledWriter stalled(*database);
    heavy = Start(R"(
      for i = 1, 8 do task.spawn(store.set, 'big' .. i, ('x'):rep(2 << 20)) end
      task.yield()
      print('queued'))");
    EXPECT_TRUE(heavy->WaitForOutput("queued\n"));
    light = Start(R"(
      task.spawn(store.update, 'big8', string.len)
      task.spawn(store.set, 'big7', 'last')
      task.spawn(store.set, 'small', 1)
      task.yield()
      print('queued'))");
    EXPECT_TRUE(light->WaitForOutput("queued\n"));
  }
  EXPECT_EQ(heavy->transcript() + light->transcript(), "queued\nqueued\n");
  // Rows are numbered as they are written.
  EXPECT_EQ(Number("SELECT id FROM store WHERE key = CAST('small' AS BLOB)"), 1);
  EXPECT_EQ(Transcript("print(store.get('big7'), store.get('big8'))"), "last\t2097152\n");
}

TEST_F(StoreTest, ASmallWriteDoesNotWaitForItsScriptsLargeOnes) {
  std::shared_ptr<testing::Run> run;
  {
    const StalledWriter stalled(*database);
    run = Start(R"(
      for i = 1, 8 do task.spawn(store.set, 'big' .. i, ('x'):rep(600000)) end
      task.spawn(store.set, 'shared', 1)
      task.yield()
      print('queued'))");
    EXPECT_TRUE(run->WaitForOutput("queued\n"));
  }
  EXPECT_EQ(run->transcript(), "queued\n");
  EXPECT_LE(Number("SELECT id FROM store WHERE key = CAST('shared' AS BLOB)"), 3);
}

TEST_F(StoreTest, ThePaddingThatACrashLeavesIsNotCutFromUnderTheLog) {
  options.store.reset();
  database.reset();
  std::filesystem::resize_file(folder.Path("luad.db"), 16 * kMiB);
  Open({});
  EXPECT_EQ(Transcript("store.set('small', 0)"), "");
  const FullDisk full(4 * kMiB);
  EXPECT_EQ(Transcript(R"(
    print((pcall(store.set, 'big', ('x'):rep(6 << 20))))
    for i = 1, 1500 do store.set('small', i) end)"),
            "false\n");
}

TEST_F(StoreTest, WritesThatAreGivenUpStillCount) {
  Open({.queued_bytes = 16 * kMiB});
  const char* source = R"(
    local value = ('x'):rep(100000)
    for i = 1, 1000 do
      local write = task.spawn(store.set, 'k', value)
      task.yield()
      if write:status() == 'failed' then write:join() end
      write:cancel()
    end)";
  const StalledWriter stalled(*database);
  EXPECT_EQ(Start(source, {.memory_bytes = 4 * kMiB})->kind(), "memory");
  EXPECT_THAT(Transcript(source),
              HasSubstr("the limit of 16 MiB of writes that wait for the disk"));
}

TEST_F(StoreTest, FetchedValuesCountOnce) {
  Open({.cache_bytes = 0});
  EXPECT_EQ(Transcript("store.set('big', ('x'):rep(3 << 20)) store.set('k', ('x'):rep(200000))"),
            "");
  const ScriptLimits small = {.memory_bytes = 2 * kMiB};
  EXPECT_THAT(Transcript("store.get('big')", small), HasSubstr("memory limit"));
  EXPECT_THAT(Transcript("store.scan('big')()", small), HasSubstr("memory limit"));
  EXPECT_EQ(Transcript(R"(
    for i = 1, 100 do task.spawn(function() return #store.wait('later') end) end
    store.set('later', store.get('k')))",
                       small),
            "");
}

TEST_F(StoreTest, AClientThatStopsReadingDoesNotHoldAKey) {
  ScriptSpec spec;
  spec.source = R"(
    store.update("k", function() print("first") print("second") return 1 end)
    store.update("k", function(n) return n + 10 end))";
  const auto stalled = Start(spec, Flow::kPause);
  ASSERT_TRUE(stalled->WaitForOutput("second"));
  EXPECT_EQ(Transcript("print(store.update('k', function(n) return n + 1 end))"), "2\n");

  spec.source = "store.update('k', function() while true do print(('x'):rep(999)) end end)";
  const auto flooding = Start(spec, Flow::kPause);
  EXPECT_THAT(flooding->message(), HasSubstr("cannot wait for its output to be read"));
  EXPECT_LT(flooding->output().size(), 2 * kMiB);
}

}  // namespace
}  // namespace luad::testing
