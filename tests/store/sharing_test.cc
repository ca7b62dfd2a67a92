// What one namespace, or one script, can do to another through the store. These tests call the
// Store itself, whose order of answers a scheduler would blur.

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <optional>

#include "storage/sqlite_store.h"
#include "tests/store/testing.h"
#include "tests/support/process.h"
#include "tests/support/temp_dir.h"

namespace luad::testing {
namespace {

using absl::StatusCode;
using storage::Connection;

Store::Record Value(size_t bytes, Store::Time expires = Store::kNoExpiry) {
  return {std::make_shared<const std::string>(bytes, 'x'), expires};
}

// One operation on one key.
class Call final : public Store::Listener {
 public:
  Call(std::unique_ptr<Store::Access> opened, std::atomic<int>& ends)
      : access(std::move(opened)), ends_(ends) {}

  Call& Get() { return Started(access->Get(*this)); }
  Call& Await() { return Started(access->Await(*this)); }
  Call& Lock() { return Started(access->Lock(*this)); }
  Call& Scan() { return Started(access->Scan(access->key(), *this)); }
  Call& Write(Store::Record record) {
    return Started(access->Write(std::move(record), nullptr, *this));
  }

  [[nodiscard]] bool ended() const { return place_ != 0; }
  [[nodiscard]] bool at_once() const { return at_once_; }

  // These wait for the end. The first of a test's calls to end has the place 1.
  [[nodiscard]] int place() const {
    EXPECT_TRUE(ended() || test::Eventually([this] { return ended(); }));
    return place_;
  }
  [[nodiscard]] absl::Status status() const {
    return place() != 0 ? access->status() : absl::UnknownError("it has not ended");
  }
  [[nodiscard]] size_t size() const { return status().ok() ? access->record().size() : SIZE_MAX; }

  const std::unique_ptr<Store::Access> access;

 private:
  bool Admit(size_t /*bytes*/) override { return true; }
  void OnDone() override { place_ = ++ends_; }

  Call& Started(bool done) {
    at_once_ = done;
    if (done) OnDone();
    return *this;
  }

  std::atomic<int>& ends_;
  std::atomic<int> place_ = 0;
  bool at_once_ = false;
};

class Sharing : public ::testing::Test {
 protected:
  Sharing() { Open({}); }
  ~Sharing() override { database->Drain(); }

  void Open(storage::StoreLimits limits) {
    database->Drain();
    calls_.clear();
    store_.reset();
    store_ = storage::OpenStore(database, limits).value();
    ends_ = 0;
  }

  // `script` is under 1,000.
  Call& Key(std::string_view name_space, const std::string& key, int script = 0) {
    return calls_.emplace_back(store_->Open(name_space, &scripts_.at(script), key), ends_);
  }
  Call& Key(std::string_view name_space, int key, int script = 0) {
    return Key(name_space, std::to_string(key), script);
  }

  // How many values of 1,000 bytes fit. Each counts for 1,036, with a key of four digits.
  int Fill(std::string_view name_space, Store::Time expires = Store::kNoExpiry) {
    std::vector<Call*> writes;
    for (int i = 1000; i < 1200; ++i) {
      writes.push_back(&Key(name_space, i).Write(Value(1000, expires)));
    }
    return static_cast<int>(
        std::ranges::count_if(writes, [](const Call* write) { return write->status().ok(); }));
  }

  // Keys from 1 on that expired long ago. Nothing sweeps them until their namespace has its row.
  void AddExpired(const std::string& name_space, int count, int expires) {
    RunSql(*database, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < " +
                          std::to_string(count) + ") INSERT INTO store SELECT NULL, '" +
                          name_space + "', CAST(i AS BLOB), " + std::to_string(expires) +
                          ", x'01' FROM n");
  }

  test::TempDir folder;
  const std::shared_ptr<storage::Database> database =
      storage::Database::Open(folder.path()).value();

 private:
  std::shared_ptr<Store> store_;
  std::array<char, 1000> scripts_{};
  std::atomic<int> ends_ = 0;
  std::deque<Call> calls_;
};

TEST_F(Sharing, ALockAWaitAndACachedValueStayInTheirNamespace) {
  ASSERT_EQ(Key("a", "k").Write(Value(1)).status(), absl::OkStatus());
  ASSERT_TRUE(Key("a", "k").Lock().at_once());
  Call& waiter = Key("a", "w").Await();

  Call& first_get = Key("b", "k").Get();
  EXPECT_FALSE(first_get.at_once());
  EXPECT_EQ(first_get.size(), 0);
  EXPECT_EQ(Key("b", "k").Write(Value(2)).status(), absl::OkStatus());
  EXPECT_EQ(Key("b", "w").Write(Value(3)).status(), absl::OkStatus());
  database->Drain();
  EXPECT_TRUE(waiter.access->Withdraw());
  EXPECT_EQ(Key("a", "k").Get().size(), 1);
}

TEST_F(Sharing, ManyScriptsWinANamespaceNoMoreWrites) {
  std::optional<StalledWriter> stalled(*database);
  for (int i = 0; i < 100; ++i) Key("flood", i, i).Write(Value(64 * kKiB));
  const Call& quiet = Key("quiet", "k").Write(Value(1));
  stalled.reset();
  EXPECT_LE(quiet.place(), 3);
}

TEST_F(Sharing, LargeValuesWinANamespaceNoMoreBytes) {
  std::optional<StalledWriter> stalled(*database);
  for (int i = 0; i < 3; ++i) Key("large", i, i).Write(Value(2 * kMiB));
  for (int i = 0; i < 30; ++i) Key("small", i).Write(Value(50 * kKiB));
  const Call& last = Key("small", 30).Write(Value(50 * kKiB));
  stalled.reset();
  EXPECT_EQ(last.place(), 32);
}

TEST_F(Sharing, ALargeValueIsNotPassedForEver) {
  std::optional<StalledWriter> stalled(*database);
  for (int i = 0; i < 100; ++i) Key("small", i, i).Write(Value(64 * kKiB));
  const Call& large = Key("large", "k").Write(Value(2 * kMiB));
  stalled.reset();
  EXPECT_LE(large.place(), 3);
}

TEST_F(Sharing, WritesThatTheDiskRefusesDoNotHoldUpOthers) {
  const FullDisk full(512 * kKiB);
  std::optional<StalledWriter> stalled(*database);
  for (int i = 0; i < 12; ++i) Key("flood", i, i).Write(Value(600 * kKiB));
  const Call& quiet = Key("quiet", "k").Write(Value(1));
  stalled.reset();
  EXPECT_EQ(quiet.status(), absl::OkStatus());
  EXPECT_LE(quiet.place(), 2);
  database->Drain();
}

TEST_F(Sharing, ANamespaceLeavesRoomInTheWriteQueue) {
  Open({.queued_bytes = kMiB, .namespace_share = {50}});
  const StalledWriter stalled(*database);
  const auto queue = [this](std::string_view name_space) {
    for (int count = 0;; ++count) {
      const Call& write = Key(name_space, count).Write(Value(64 * kKiB));
      if (!write.at_once()) continue;
      EXPECT_THAT(write.status(), Fails(StatusCode::kResourceExhausted, "may take 50%"));
      return count;
    }
  };
  EXPECT_EQ(queue("first"), 8);
  EXPECT_EQ(queue("second"), 4);
  EXPECT_EQ(queue("third"), 2);
}

TEST_F(Sharing, ANamespaceLeavesRoomInTheStore) {
  const storage::StoreLimits limits = {.total_bytes = size_t{100} * 1036};
  Open(limits);
  EXPECT_EQ(Fill("first"), 90);
  EXPECT_EQ(Key("first", "more").Write(Value(1000)).status().message(),
            "the limit of 101.172 KiB in the store is reached; "
            "a namespace may take 90% of what others leave");
  Open(limits);
  EXPECT_EQ(Fill("second"), 9);
  // The first is now past its part, and can still replace and delete.
  EXPECT_EQ(Key("first", 1000).Write(Value(1000)).status(), absl::OkStatus());
  for (int i = 1000; i < 1010; ++i) Key("first", i).Write({});
  database->Drain();
  EXPECT_EQ(Fill("second"), 18);
}

TEST_F(Sharing, ExpiredKeysGiveTheirRoomToOthers) {
  Open({.total_bytes = size_t{100} * 1036});
  EXPECT_GE(Fill("first", Store::Now()), 90);
  EXPECT_TRUE(test::Eventually([this] { return Fill("second") == 90; }));
}

TEST_F(Sharing, NamespacesAndThenTheirScriptsTakeTurnsAtReading) {
  const StalledReader one(*database);
  std::optional<StalledReader> other(*database);
  for (int i = 0; i < 500; ++i) {
    Key("many", i, i).Get();
    Key("busy", i).Scan();
  }
  const Call& neighbour = Key("busy", "k", 1).Get();
  const Call& quiet = Key("quiet", "k").Scan();
  other.reset();
  // Two had been handed to the database.
  EXPECT_EQ(quiet.place(), 2 + 3);
  EXPECT_EQ(neighbour.place(), 2 + 3 + 2);
}

TEST_F(Sharing, TheDaemonsOwnReadsDoNotWaitForTheStores) {
  const StalledReader one(*database);
  std::optional<StalledReader> other(*database);
  for (int i = 0; i < 100; ++i) Key("flood", i).Get();
  const Call& third = Key("flood", 2).Get();
  std::promise<bool> passed;
  database->Read([](Connection&) { return absl::OkStatus(); },
                 [&](const absl::Status&) { passed.set_value(!third.ended()); });
  other.reset();
  EXPECT_TRUE(passed.get_future().get());
}

TEST_F(Sharing, AReadThatIsGivenUpLeavesNothingToDo) {
  {
    const StalledReader one(*database);
    const StalledReader other(*database);
    for (int i = 0; i < 10; ++i) EXPECT_TRUE(Key("a", i).Get().access->Withdraw());
  }
  database->Drain();
  EXPECT_TRUE(Key("a", 1).Get().at_once());
  EXPECT_FALSE(Key("a", 2).Get().at_once());
}

TEST_F(Sharing, TheCacheIsTakenFromWhoeverHasMost) {
  Open({.cache_bytes = 256 * kKiB});
  // The cache counts only the keys that nobody uses, and a get lets go of one that it finds there.
  const auto write = [this](std::string_view name_space, int count) {
    for (int i = 0; i < count; ++i) {
      Call& call = Key(name_space, i).Write(Value(16 * kKiB));
      EXPECT_EQ(call.status(), absl::OkStatus());
      database->Drain();
      EXPECT_TRUE(call.access->Get(call));
    }
  };
  const auto cached = [this](std::string_view name_space, int count) {
    const StalledReader one(*database);
    const StalledReader other(*database);
    int found = 0;
    for (int i = 0; i < count; ++i) found += Key(name_space, i).Get().at_once() ? 1 : 0;
    return found;
  };
  write("idle", 15);
  write("quiet", 3);
  write("flood", 30);
  EXPECT_EQ(cached("quiet", 3), 3);
  EXPECT_NEAR(cached("idle", 15), 6, 1);
  EXPECT_NEAR(cached("flood", 30), 6, 1);
}

TEST_F(Sharing, ACrowdIsWokenInStepsAndMissesNothing) {
  std::vector<Call*> crowd(2000);
  for (Call*& waiter : crowd) waiter = &Key("flood", "k").Await();
  database->Drain();
  {
    const StalledReader one(*database);
    const StalledReader other(*database);
    EXPECT_LT(Key("flood", "k").Write(Value(5)).place(), 300);
    EXPECT_EQ(Key("flood", "k").Write({}).status(), absl::OkStatus());
    EXPECT_LT(Key("quiet", "k").Write(Value(1)).place(), 300);
    EXPECT_FALSE(crowd[1000]->access->StopAwaiting());
    EXPECT_TRUE(crowd.back()->access->Withdraw());
  }
  database->Drain();
  EXPECT_FALSE(crowd.back()->ended());
  crowd.pop_back();
  EXPECT_TRUE(std::ranges::all_of(crowd, [](const Call* call) { return call->size() == 5; }));
}

TEST_F(Sharing, BlockedWritesAreLetGoInStepsAndInOrder) {
  ASSERT_EQ(Key("a", "k").Write(Value(1)).status(), absl::OkStatus());
  Call& holder = Key("a", "k").Lock();
  ASSERT_TRUE(holder.at_once());
  for (int i = 0; i < 1000; ++i) Key("a", "k").Write(Value(2));
  const Call* locker = nullptr;
  {
    const StalledReader one(*database);
    const StalledReader other(*database);
    holder.Write(Value(3));
    Key("a", "k").Write(Value(4));
    locker = &Key("a", "k").Lock();
    EXPECT_LT(Key("quiet", "k").Write(Value(1)).place(), 300);
    EXPECT_FALSE(locker->ended());
  }
  database->Drain();
  EXPECT_TRUE(locker->ended());
  EXPECT_EQ(Key("a", "k").Get().size(), 4);
}

TEST_F(Sharing, AnUpdateDoesNotStartFromOnesThatAreYetToFail) {
  Open({.namespace_bytes = 8 * kKiB});
  ASSERT_EQ(Key("a", "k").Write(Value(1)).status(), absl::OkStatus());
  std::optional<StalledWriter> stalled(*database);
  const Call& too_large = Key("a", "k").Write(Value(5 * kMiB));
  Call& doomed = Key("a", "k").Lock();
  EXPECT_EQ(doomed.size(), 5 * kMiB);
  doomed.Write(Value(2));
  // Between the batch that fails and the next.
  std::promise<size_t> seen;
  Call& later = Key("a", "k");
  database->Write([](Connection&) { return absl::OkStatus(); },
                  [&](const absl::Status&) {
                    seen.set_value(later.Lock().access->record().size());
                    later.Write(Value(3));
                  });
  stalled.reset();
  EXPECT_EQ(seen.get_future().get(), 1);
  database->Drain();
  EXPECT_THAT(doomed.status(), Fails(StatusCode::kResourceExhausted, "8 KiB"));
  EXPECT_EQ(doomed.status(), too_large.status());
  EXPECT_EQ(Key("a", "k").Get().size(), 3);
}

TEST_F(Sharing, OneNamespacesExpiredKeysDoNotWaitForAnothers) {
  AddExpired("flood", 7000, 1);
  AddExpired("quiet", 1, 2);
  RunSql(*database, R"(
    INSERT INTO store_namespaces VALUES ('flood', 1000000, 1), ('quiet', 1000, 1);
    CREATE TABLE removed (id INTEGER PRIMARY KEY, namespace);
    CREATE TRIGGER note AFTER DELETE ON store
    BEGIN INSERT INTO removed VALUES (NULL, old.namespace); END)");
  Open({});
  ASSERT_TRUE(
      test::Eventually([&] { return Number(*database, "SELECT count(*) FROM store") == 0; }));
  // The sweeper may have begun before it heard of the second.
  EXPECT_LT(Number(*database, "SELECT id FROM removed WHERE namespace = 'quiet'"), 3100);
}

TEST_F(Sharing, AScanPassesExpiredKeysInTurns) {
  AddExpired("flood", 5000, 1);
  RunSql(*database, "INSERT INTO store VALUES (NULL, 'flood', CAST('last' AS BLOB), NULL, x'01')");
  const StalledReader one(*database);
  std::optional<StalledReader> other(*database);
  const Call& scan = Key("flood", "").Scan();
  const Call& quiet = Key("quiet", "k").Get();
  other.reset();
  EXPECT_LT(quiet.place(), scan.place());
  EXPECT_THAT(scan.access->page().rows, ::testing::ElementsAre(::testing::Pair("last", "\1")));
}

}  // namespace
}  // namespace luad::testing
