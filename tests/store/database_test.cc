#include <algorithm>
#include <atomic>
#include <fstream>
#include <thread>

#include "luad/limits.h"
#include "tests/store/testing.h"
#include "tests/support/temp_dir.h"

namespace luad::testing {
namespace {

using absl::StatusCode;
using storage::Blob;
using storage::Connection;
using storage::Database;

Database::Work Insert(int64_t id, size_t bytes = 1) {
  return [=](Connection& db) {
    db.Execute("INSERT INTO t VALUES (?, ?)", {id, Blob{std::string(bytes, 'x')}});
    return absl::OkStatus();
  };
}

class DatabaseTest : public ::testing::Test {
 protected:
  void SetUp() override {
    Reopen();
    Script("CREATE TABLE t (id INTEGER PRIMARY KEY, value)");
  }

  void Reopen(storage::DatabaseLimits limits = {}) {
    database.reset();
    database = Database::Open(folder.path(), limits).value();
  }

  void Script(const std::string& sql) { RunSql(*database, sql); }
  int64_t Number(storage::Sql sql) { return testing::Number(*database, sql); }
  int64_t Count() { return Number("SELECT count(*) FROM t"); }

  // Queues them all before the first runs.
  std::vector<absl::Status> WriteTogether(const std::vector<Database::Work>& writes) {
    std::vector<absl::Status> statuses;
    {
      const StalledWriter stalled(*database);
      for (const Database::Work& work : writes) {
        database->Write(work, [&](const absl::Status& status) { statuses.push_back(status); });
      }
    }
    database->Drain();
    return statuses;
  }

  void ExpectRefused(StatusCode code, const std::string& part) {
    database.reset();
    const std::string before = test::ReadFile(path);
    EXPECT_THAT(Database::Open(folder.path()).status(), Fails(code, part));
    EXPECT_TRUE(test::ReadFile(path) == before);
  }

  test::TempDir folder;
  const std::string path = folder.Path("luad.db");
  std::shared_ptr<Database> database;
};

TEST_F(DatabaseTest, IsDurableVersionedAndPrivate) {
  EXPECT_EQ(Number("PRAGMA user_version"), 1);
  EXPECT_EQ(Number("SELECT journal_mode = 'wal' FROM pragma_journal_mode"), 1);
  int64_t synchronous = 0;
  database->Write(
      [&](Connection& db) {
        synchronous = db.QueryInteger("PRAGMA synchronous");
        return absl::OkStatus();
      },
      nullptr);
  database->Drain();
  EXPECT_EQ(synchronous, 2);
  for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
    EXPECT_EQ(file.status().permissions(), std::filesystem::perms(0600)) << file.path();
  }
}

TEST_F(DatabaseTest, BindsEachKindOfParameter) {
  const std::string hostile("'); DROP TABLE t; --\0\xff", 22);
  const absl::Status status = database->ReadAndWait([&](Connection& db) {
    storage::Rows row = db.Query("SELECT ?, ?, ?, typeof(?), ?, typeof(?)",
                                 {INT64_MIN, 0.1, hostile, Blob{}, std::nullopt, ""});
    EXPECT_TRUE(row.Next());
    EXPECT_EQ(row.Integer(0), INT64_MIN);
    EXPECT_EQ(row.Real(1), 0.1);
    EXPECT_EQ(row.Bytes(2), hostile);
    EXPECT_EQ(row.Bytes(3), "blob");
    EXPECT_TRUE(row.IsNull(4));
    EXPECT_EQ(row.Bytes(5), "text");
    EXPECT_FALSE(row.Next());
    EXPECT_FALSE(row.Next());
    db.Execute("SELECT ?, ?", {1});
    return absl::OkStatus();
  });
  EXPECT_THAT(status, Fails(StatusCode::kInternal, "wrong number of parameters"));
}

TEST_F(DatabaseTest, AReadCannotWrite) {
  EXPECT_THAT(database->ReadAndWait(Insert(1)), Fails(StatusCode::kInternal, "readonly"));
  EXPECT_EQ(Count(), 0);
}

TEST_F(DatabaseTest, WritesShareACommitAndFailAlone) {
  const auto give_up = [](Connection& db) {
    Insert(100)(db).IgnoreError();
    return absl::NotFoundError("never mind");
  };
  const uint64_t before = database->commits();
  EXPECT_THAT(WriteTogether({give_up, Insert(1), Insert(1), give_up, Insert(2)}),
              ::testing::ElementsAre(Fails(StatusCode::kNotFound, "never mind"), absl::OkStatus(),
                                     Fails(StatusCode::kAlreadyExists, "t.id"),
                                     Fails(StatusCode::kNotFound, "never mind"), absl::OkStatus()));
  EXPECT_EQ(database->commits() - before, 2);  // One is the stall's.
  EXPECT_EQ(Number("SELECT sum(id) FROM t"), 3);
}

TEST_F(DatabaseTest, AReadNeitherWaitsForAWriteNorSeesIt) {
  int64_t seen = -1;
  const absl::Status status = database->WriteAndWait([&](Connection& db) {
    Insert(1)(db).IgnoreError();
    seen = Count();
    return absl::OkStatus();
  });
  EXPECT_EQ(status, absl::OkStatus());
  EXPECT_EQ(seen, 0);
  EXPECT_EQ(Count(), 1);
}

TEST_F(DatabaseTest, ClosingFinishesWhatIsQueuedAndWhatThatQueues) {
  Database* closing = database.get();
  for (int i = 0; i < 100; ++i) {
    closing->Write(Insert(i), [=](const absl::Status&) { closing->Write(Insert(100 + i), {}); });
  }
  Reopen();
  EXPECT_EQ(Count(), 200);
}

TEST_F(DatabaseTest, AFullDiskFailsWritesUntilThereIsRoom) {
  int64_t written = 0;
  {
    const FullDisk full(kMiB);
    absl::Status status;
    while ((status = database->WriteAndWait(Insert(written, 100 * kKiB))).ok()) ++written;
    EXPECT_THAT(status, Fails(StatusCode::kResourceExhausted, "cannot grow"));
    // The second is more than SQLite's cache holds, so it fails before the commit does.
    EXPECT_THAT(WriteTogether({Insert(-1, 200 * kKiB), Insert(-2, 20 * kMiB), Insert(-3, kMiB)}),
                ::testing::Each(Fails(StatusCode::kResourceExhausted, "cannot grow")));
    EXPECT_GT(written, 0);
    EXPECT_EQ(Count(), written);
  }
  EXPECT_EQ(database->WriteAndWait(Insert(written, kMiB)), absl::OkStatus());
  Reopen();
  EXPECT_EQ(Count(), written + 1);
}

TEST_F(DatabaseTest, ALargeWriteThatDoesNotFitFailsAloneAndLeavesNothing) {
  const FullDisk full(4 * kMiB);
  std::vector<bool> worked;
  {
    const StalledWriter stalled(*database);
    for (const size_t bytes : {size_t{1}, 5 * kMiB, size_t{2}}) {
      database->Write(bytes, Insert(static_cast<int64_t>(bytes), bytes),
                      [&](const absl::Status& status) { worked.push_back(status.ok()); });
    }
  }
  database->Drain();
  EXPECT_THAT(worked, ::testing::ElementsAre(true, false, true));
  EXPECT_EQ(Number("SELECT sum(id) FROM t"), 3);
  EXPECT_LE(std::filesystem::file_size(path) + std::filesystem::file_size(path + "-wal"), 2 * kMiB);
  // From now on, so does one that does not say how large it is.
  EXPECT_THAT(
      WriteTogether({Insert(3), Insert(4, 5 * kMiB), Insert(5)}),
      ::testing::ElementsAre(absl::OkStatus(), Fails(StatusCode::kResourceExhausted, "cannot grow"),
                             absl::OkStatus()));
}

TEST_F(DatabaseTest, AWriteThatWouldCutIntoTheReserveIsRefusedAlone) {
  database.reset();
  database = Database::Open(folder.path(), {}, [] {
               return storage::DiskSpace{.total_bytes = kGiB, .free_bytes = 24 * kMiB};
             }).value();
  std::vector<absl::Status> statuses;
  const auto note = [&](const absl::Status& status) { statuses.push_back(status); };
  database->Write(100, Insert(1, 100), note);
  database->Write(
      200 * kKiB, [](Connection&) { return absl::InternalError("it ran"); }, note);
  database->Write(Insert(2), note);
  database->Drain();
  EXPECT_THAT(statuses, ::testing::ElementsAre(absl::OkStatus(),
                                               Fails(StatusCode::kResourceExhausted, "reserve"),
                                               absl::OkStatus()));
  EXPECT_EQ(Count(), 2);
}

TEST_F(DatabaseTest, OpensWhereNoFileCanBeMade) {
  EXPECT_EQ(database->WriteAndWait(Insert(1)), absl::OkStatus());
  database.reset();
  std::filesystem::remove(path + "-wal");
  std::filesystem::remove(path + "-shm");
  {
    const FullDisk full(0);
    Reopen();
    EXPECT_EQ(Count(), 1);
  }
  EXPECT_EQ(database->WriteAndWait(Insert(2)), absl::OkStatus());
  EXPECT_EQ(Count(), 2);
}

TEST_F(DatabaseTest, SqlitesOwnReportOfAFullDiskIsPassedOn) {
  Script("PRAGMA max_page_count = 100");
  EXPECT_THAT(database->WriteAndWait(Insert(1, kMiB)),
              Fails(StatusCode::kResourceExhausted, "the disk is full"));
  EXPECT_EQ(database->WriteAndWait(Insert(1)), absl::OkStatus());
}

TEST_F(DatabaseTest, FilesStaySmallUnderSteadyReadsAndWrites) {
  std::atomic<bool> done = false;
  std::vector<std::jthread> readers(2);
  for (std::jthread& reader : readers) {
    reader = std::jthread([&] {
      while (!done) Number("SELECT length(value || 'x') FROM t");
    });
  }
  uintmax_t longest_log = 0;
  for (int i = 0; i < 40; ++i) {
    Script("DELETE FROM t; INSERT INTO t VALUES (1, randomblob(1000000))");
    longest_log = std::max(longest_log, std::filesystem::file_size(path + "-wal"));
  }
  done = true;
  EXPECT_LT(longest_log, 20 * kMiB);
  EXPECT_LT(std::filesystem::file_size(path), 3 * kMiB);
}

TEST_F(DatabaseTest, AnotherProgramsLongReadCannotGrowTheLogPastItsLimit) {
  Reopen({.log_bytes = kMiB});
  Connection other(path);
  other.RunScript("BEGIN; SELECT * FROM t");
  EXPECT_EQ(database->WriteAndWait(Insert(1, 2 * kMiB)), absl::OkStatus());
  EXPECT_THAT(database->WriteAndWait(Insert(2)), Fails(StatusCode::kResourceExhausted, "1 MiB"));
  other.RunScript("COMMIT");
  EXPECT_EQ(database->WriteAndWait(Insert(2)), absl::OkStatus());
}

TEST_F(DatabaseTest, ALogThatCannotBeEmptiedIsReportedLongBeforeItsLimit) {
  std::vector<std::string> lines;
  database.reset();
  database = Database::Open(folder.path(), {}, nullptr, [&lines](std::string_view line) {
               lines.emplace_back(line);
             }).value();
  Connection other(path);
  other.RunScript("BEGIN; SELECT * FROM t");
  EXPECT_EQ(database->WriteAndWait(Insert(1, 9 * kMiB)), absl::OkStatus());
  EXPECT_EQ(database->WriteAndWait(Insert(2)), absl::OkStatus());
  other.RunScript("COMMIT");
  database.reset();
  EXPECT_THAT(lines, ::testing::ElementsAre(
                         "the database's log cannot be emptied, and writes will be refused if it "
                         "reaches 1 GiB: the database is locked by another program",
                         "the database's log has been emptied again"));
}

TEST_F(DatabaseTest, NamespacesTakeTurnsByBytesEachInItsOwnOrder) {
  std::string order;
  std::vector<int64_t> flood;
  std::vector<uint64_t> commits;
  int64_t id = 0;
  const auto write = [&](const std::string& name_space, size_t bytes) {
    const auto done = [&, name_space, own_id = ++id](const absl::Status& status) {
      EXPECT_EQ(status, absl::OkStatus());
      order += name_space.empty() ? "-" : name_space;
      if (name_space == "a") flood.push_back(own_id);
      commits.push_back(database->commits());
    };
    database->WriteFor(name_space, bytes, Insert(id, bytes), done, nullptr);
  };
  {
    const StalledWriter stalled(*database);
    for (int i = 0; i < 40; ++i) write("a", 100 * kKiB);
    for (int i = 0; i < 6; ++i) write("b", 30 * kKiB);
    write("", 1);
  }
  database->Drain();
  EXPECT_EQ(order, "ab-bbbabb" + std::string(38, 'a'));
  EXPECT_TRUE(std::ranges::is_sorted(flood));
  // Nor does the last of b wait for a commit that holds the whole flood.
  EXPECT_LT(commits[8], commits[12]);
}

TEST_F(DatabaseTest, CountsWhatScriptsKeep) {
  const std::string rows = R"(
    INSERT OR IGNORE INTO logs (namespace, owner) VALUES ('a', 'j'), ('a', 'k'), ('a', 'k');
    INSERT INTO events VALUES ('a', 'j', 1, 0, 0, 'output', zeroblob(1000));
    INSERT INTO outcomes VALUES ('a', 'j', zeroblob(2000), x'00', x'00');
    INSERT INTO sources VALUES ('a', 'j', x'', 0, 0, 0, 0, zeroblob(3000), zeroblob(4000));
    INSERT INTO modules VALUES ('a', 'j', x'00', x'00', zeroblob(5000));)";
  const std::string removal =
      "DELETE FROM events; DELETE FROM outcomes; DELETE FROM sources; DELETE FROM modules;"
      "DELETE FROM logs";
  constexpr int64_t kBytes = 15004 + 2 * 256 + 4 * 96;
  Script(rows);
  EXPECT_EQ(Number("SELECT bytes FROM script_bytes WHERE namespace = 'a'"), kBytes);
  Script(removal);
  EXPECT_EQ(Number("SELECT count(*) FROM script_bytes"), 0);
}

TEST_F(DatabaseTest, RefusesANewerFormat) {
  Script("PRAGMA user_version = 2");
  ExpectRefused(StatusCode::kFailedPrecondition, "version 2, which is newer");
}

TEST_F(DatabaseTest, LeavesTheLogOfARefusedFileAlone) {
  Script("PRAGMA user_version = 2");
  test::TempDir crashed;
  const std::string file = test::ReadFile(path);
  const std::string log = test::ReadFile(path + "-wal");
  const std::string copy = crashed.Write("luad.db", file);
  crashed.Write("luad.db-wal", log);
  EXPECT_THAT(Database::Open(crashed.path()).status(),
              Fails(StatusCode::kFailedPrecondition, "newer"));
  EXPECT_TRUE(test::ReadFile(copy) == file);
  EXPECT_TRUE(test::ReadFile(copy + "-wal") == log);
}

TEST_F(DatabaseTest, RefusesWhatIsNotOurs) {
  Script("PRAGMA application_id = 0; PRAGMA user_version = 0");
  ExpectRefused(StatusCode::kFailedPrecondition, "another program");
  folder.Write("luad.db", "Somebody's notes, which are longer than nothing.");
  ExpectRefused(StatusCode::kDataLoss, "not an SQLite database");
}

TEST_F(DatabaseTest, RefusesACorruptFile) {
  const int64_t page = Number("SELECT rootpage FROM sqlite_schema WHERE name = 't'");
  const int64_t offset = (page - 1) * Number("PRAGMA page_size");
  database.reset();
  std::fstream(path).seekp(offset) << std::string(64, '?');
  ExpectRefused(StatusCode::kDataLoss, "corrupt");
}

}  // namespace
}  // namespace luad::testing
