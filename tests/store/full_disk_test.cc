// The store on a small disk, where the database and its log compete for room.

#include <sys/mount.h>

#include <fstream>

#include "storage/sqlite_store.h"
#include "tests/runtime/harness.h"
#include "tests/store/testing.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace luad::testing {
namespace {

using ::testing::HasSubstr;

constexpr uint64_t kDiskBytes = 16 * kMiB;

// A pretended disk only reports how full it is. A real one needs the right to mount.
enum class Disk : uint8_t { kPretended, kReal };

class SmallDisk : public ::testing::TestWithParam<Disk> {
 protected:
  void SetUp() override {
    if (GetParam() == Disk::kReal) {
      mounted_ = MountSmallDisk(folder_.path());
      if (!mounted_) GTEST_SKIP() << "this process may not mount a tmpfs";
    }
    Open();
  }

  void TearDown() override {
    Close();
    if (mounted_) umount2(folder_.path().c_str(), MNT_DETACH);
  }

  // By default, one namespace may fill the disk.
  void Open(NamespaceShare share = {100}) {
    storage::DiskProbe probe;
    if (!mounted_) probe = [this] { return storage::DiskSpace{kDiskBytes, Free()}; };
    database_ = storage::Database::Open(folder_.path(), {.namespace_share = share}, probe).value();
    store_ = storage::OpenStore(database_, {.cache_bytes = 0, .namespace_share = share}).value();
  }

  void Close() {
    store_.reset();
    database_.reset();
  }

  [[nodiscard]] uint64_t Free() const {
    if (mounted_) return std::filesystem::space(folder_.path()).available;
    uint64_t used = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder_.path())) {
      used += file.file_size();
    }
    return kDiskBytes - std::min(used, kDiskBytes);
  }

  // As another program would. The database may give some back meanwhile.
  void TakeWhatIsFree() {
    EXPECT_TRUE(test::Eventually([this] {
      std::ofstream(folder_.Path("filler"), std::ios::app) << std::string(Free(), 'x');
      return Free() == 0;
    }));
  }

  std::string Script(const std::string& source, const std::string& name_space = "default") {
    RuntimeOptions options;
    options.store = store_;
    const auto run = std::make_shared<testing::Run>();
    const auto runtime = Runtime::Create(options).value();
    ScriptSpec spec;
    spec.name_space = name_space;
    spec.source = R"(
      local function fill(prefix, bytes, ttl)
        for i = 1, 10000 do
          local ok, problem = pcall(store.set, prefix .. i, ('x'):rep(bytes), ttl)
          if not ok then return i - 1, problem end
        end
      end
      local function clear()
        local keys = {}
        for key in store.scan() do keys[#keys + 1] = key end
        for _, key in ipairs(keys) do task.spawn(store.delete, key) end
      end )" + source;
    run->script = runtime->Start(spec, run).value();
    return run->transcript();
  }

  // Adds 100 KB to a log of the namespace, as a job would.
  absl::Status AddEvent(const std::string& name_space, storage::Database::Shed shed = nullptr) {
    absl::Status result;
    database_->WriteFor(
        name_space, 100'000,
        [&](storage::Connection& db) {
          db.Execute("INSERT OR IGNORE INTO logs (namespace, owner) VALUES (?, 'j')", {name_space});
          db.Execute("INSERT INTO events VALUES (?, 'j', ?, 0, 0, 'output', zeroblob(100000))",
                     {name_space, ++events_});
          return absl::OkStatus();
        },
        [&](const absl::Status& status) { result = status; }, std::move(shed));
    database_->Drain();
    return result;
  }

  int64_t Keys() { return Number(*database_, "SELECT count(*) FROM store"); }

 private:
  test::TempDir folder_;
  bool mounted_ = false;
  int64_t events_ = 0;
  std::shared_ptr<storage::Database> database_;
  std::shared_ptr<Store> store_;
};

TEST_P(SmallDisk, CanBeFilledEmptiedAndFilledAgain) {
  EXPECT_THAT(Script("local n, problem = fill('k', 100000) print(n > 120, problem)"),
              HasSubstr("true\tstore: the database cannot grow: the disk is full"));
  EXPECT_EQ(Script("print(fill('tiny', 3900) > 100)"), "true\n");
  EXPECT_GT(Free(), 0);
  EXPECT_EQ(Script("store.set('k1', ('y'):rep(100000)) store.set('k2', ('y'):rep(90000))"), "");
  EXPECT_EQ(Script("clear()"), "");
  EXPECT_EQ(Keys(), 0);
  EXPECT_EQ(Script("print(fill('k', 100000) > 120)"), "true\n");
}

TEST_P(SmallDisk, OneNamespaceCannotFillIt) {
  Close();
  Open({});
  EXPECT_EQ(Script("local n, problem = fill('k', 100000) print(n > 100, problem)"),
            "true\tstore: the limit of the disk's room is reached; "
            "a namespace may take 90% of what others leave\n");
  EXPECT_EQ(Script("print(fill('k', 100000) >= 5)", "other"), "true\n");
  EXPECT_EQ(Script("store.set('k1', ('y'):rep(100000)) clear()"), "");
}

TEST_P(SmallDisk, TheStoreAndJobsOfANamespaceHaveOneShare) {
  Close();
  Open({});
  EXPECT_EQ(Script("for i = 1, 50 do store.set('k' .. i, ('x'):rep(100000)) end", "a"), "");
  int events = 0;
  while (AddEvent("a").ok()) ++events;
  EXPECT_GT(events, 50);
  EXPECT_THAT(AddEvent("a"), Fails(absl::StatusCode::kResourceExhausted, "the disk's room"));
  EXPECT_THAT(Script("store.set('more', ('x'):rep(200000))", "a"), HasSubstr("the disk's room"));
  EXPECT_EQ(Script("store.set('k', ('x'):rep(200000))", "b"), "");
  EXPECT_EQ(AddEvent("b"), absl::OkStatus());

  const auto shed = [](storage::Connection& db, uint64_t bytes) {
    EXPECT_LE(bytes, 200'000);
    return db.Execute("DELETE FROM events WHERE number <= 2") == 2;
  };
  EXPECT_EQ(AddEvent("a", shed), absl::OkStatus());
}

TEST_P(SmallDisk, AValueThatDoesNotFitTakesNoRoomAndFailsNoOther) {
  const uint64_t before = Free();
  EXPECT_EQ(Script(R"(
    local big, failed = ('x'):rep(9 << 20), 0
    for i = 1, 5 do
      local write = task.spawn(pcall, store.set, 'big', big)
      store.set('k', i)
      if not write:join() then failed = failed + 1 end
    end
    print(failed, store.get('k')))"),
            "5\t5\n");
  EXPECT_GT(Free(), before - 128 * kKiB);
}

TEST_P(SmallDisk, OpensAndDeletesAfterAnotherProgramHasFilledIt) {
  EXPECT_EQ(Script("for i = 1, 3000 do task.spawn(store.set, 'k' .. i, ('x'):rep(1000)) end"), "");
  for (int start = 0; start < 2; ++start) {
    Close();
    TakeWhatIsFree();
    Open();
    EXPECT_GT(Free(), 0);  // For the daemon's own files.
  }
  TakeWhatIsFree();
  EXPECT_EQ(Script("print(#store.get('k1'), (pcall(store.set, 'new', ('x'):rep(100000)))) clear()"),
            "1000\tfalse\n");
  EXPECT_EQ(Keys(), 0);
  EXPECT_EQ(Script("store.set('new', ('x'):rep(100000))"), "");
}

TEST_P(SmallDisk, KeysExpireOnAFullOne) {
  EXPECT_EQ(Script(R"(
    for i = 1, 4000 do task.spawn(store.set, 'k' .. i, ('x'):rep(1000), i % 3 == 0 and 0.3 or nil) end)"),
            "");
  TakeWhatIsFree();
  EXPECT_TRUE(test::Eventually([&] { return Keys() == 2667; }));
}

INSTANTIATE_TEST_SUITE_P(, SmallDisk, ::testing::Values(Disk::kPretended, Disk::kReal),
                         [](const auto& disk) {
                           return disk.param == Disk::kReal ? "Real" : "Pretended";
                         });

}  // namespace
}  // namespace luad::testing
