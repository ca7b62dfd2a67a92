#include "server/state/tables.h"

#include <algorithm>
#include <utility>

namespace luad::server::tables {
namespace {

using storage::Blob;
using storage::Parameter;
using storage::Rows;

// Keeps one commit short, since other writes wait for it.
constexpr int64_t kRemovalsAtOnce = 32;
constexpr int64_t kRemovedBytesAtOnce = 16 * kMiB;

// The columns that ReadInfo reads.
#define LUAD_JOB_INFO                                                                  \
  "id, name, submitted, ended, error_kind, cpu, elapsed, peak_memory, progress_done, " \
  "progress_total, runs"

int64_t Number(uint64_t number) { return static_cast<int64_t>(number); }
int64_t Nanoseconds(WallClock::time_point time) {
  return Duration(time.time_since_epoch()).count();
}

WallClock::time_point TimeAt(const Rows& rows, int column) {
  return WallClock::time_point(
      std::chrono::duration_cast<WallClock::duration>(Duration(rows.Integer(column))));
}

std::string StringAt(const Rows& rows, int column) { return std::string(rows.Bytes(column)); }

// From the columns cpu, memory and timeout.
ScriptLimits LimitsAt(const Rows& rows, int column) {
  return {.cpu = Duration(rows.Integer(column)),
          .memory_bytes = static_cast<size_t>(rows.Integer(column + 1)),
          .timeout = Duration(rows.Integer(column + 2))};
}

// Kinds and levels are stored by name, so that the file does not depend on the order of an enum.
template <typename Enum>
Enum Named(std::string_view name, std::string_view (*name_of)(Enum), Enum last) {
  auto value = Enum{};
  while (value != last && name_of(value) != name) {
    value = static_cast<Enum>(static_cast<int>(value) + 1);
  }
  return value;
}

std::string_view KindOf(const Written& event) {
  if (const auto* line = std::get_if<LogLine>(&event)) return LogLevelName(line->level);
  return std::holds_alternative<Output>(event) ? "output" : "emitted";
}

Written MakeWritten(std::string_view kind, std::string payload) {
  if (kind == "output") return Output{std::move(payload)};
  if (kind == "emitted") return Emitted{std::move(payload)};
  return LogLine{Named(kind, LogLevelName, LogLevel::kError), std::move(payload)};
}

void AddLog(Connection& db, const Key& owner) {
  db.Execute("INSERT OR IGNORE INTO logs (namespace, owner) VALUES (?, ?)",
             {owner.name_space, owner.name});
}

void RemoveOwned(Connection& db, const Key& owner) {
  ForgetSource(db, owner);
  const std::initializer_list<Parameter> key = {owner.name_space, owner.name};
  db.Execute("DELETE FROM outcomes WHERE namespace = ? AND owner = ?", key);
  db.Execute("DELETE FROM events WHERE namespace = ? AND owner = ?", key);
  db.Execute("DELETE FROM logs WHERE namespace = ? AND owner = ?", key);
}

void AddSource(Connection& db, const Key& owner, const ScriptSpec& spec) {
  db.Execute("INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
             {owner.name_space, owner.name, Blob{spec.name}, spec.limits.cpu.count(),
              Number(spec.limits.memory_bytes), spec.limits.timeout.count(), int64_t{spec.isolated},
              Blob{spec.source}, Blob{spec.packed_args}});
  for (const ModuleSource& module : spec.modules) {
    db.Execute(
        "INSERT INTO modules VALUES (?, ?, ?, ?, ?)",
        {owner.name_space, owner.name, Blob{module.name}, Blob{module.file}, Blob{module.source}});
  }
}

// 0 if there is no such service.
int64_t StoredVersion(Connection& db, const Key& service) {
  return db.QueryInteger("SELECT version FROM services WHERE namespace = ? AND name = ?",
                         {service.name_space, service.name});
}

// The outcome of a job that has ended has its usage and its kind of failure only.
JobRecord ReadInfo(const Rows& row) {
  JobRecord job = {.info = {.place = {TimeAt(row, 2), StringAt(row, 0)},
                            .kind = "job",
                            .name = StringAt(row, 1)},
                   .runs = static_cast<uint32_t>(row.Integer(10))};
  if (row.IsNull(3)) return job;
  std::optional<ErrorKind> kind;
  if (!row.IsNull(4)) kind = Named(row.Bytes(4), ErrorKindName, ErrorKind::kInterrupted);
  job.ended = TimeAt(row, 3);
  job.info.state = StateAfter(kind);
  job.info.usage = {.cpu = Duration(row.Integer(5)),
                    .elapsed = Duration(row.Integer(6)),
                    .peak_memory_bytes = static_cast<size_t>(row.Integer(7))};
  if (!row.IsNull(8)) job.info.progress = {row.Real(8), row.Real(9)};
  job.outcome = Outcome{.packed_results = {}, .failure = {}, .usage = job.info.usage};
  if (kind) job.outcome->failure = Failure{*kind, {}};
  return job;
}

int64_t KeptEventBytes(Connection& db, const Key& owner) {
  return db.QueryInteger(
      "SELECT logs.position - events.position + length(payload) FROM logs JOIN events "
      "USING (namespace, owner) WHERE namespace = ? AND owner = ? ORDER BY events.number LIMIT 1",
      {owner.name_space, owner.name});
}

// The count and the bytes of the jobs that have ended in a namespace, up to the newest that is
// kept.
struct Totals {
  int64_t jobs = 0;
  int64_t bytes = 0;
};

Totals ReadTotals(Connection& db, const std::string& name_space) {
  Rows newest = db.Query(
      "SELECT end_number, position + bytes FROM jobs WHERE namespace = ? AND ended IS NOT NULL "
      "ORDER BY end_number DESC LIMIT 1",
      {name_space});
  return newest.Next() ? Totals{newest.Integer(0), newest.Integer(1)} : Totals{};
}

// Takes from `jobs`, which gives a namespace, an id and bytes, for as long as `due` holds of the
// row. True if it has left some for another commit.
template <typename Due>
bool RemoveJobs(Connection& db, Rows jobs, const Due& due) {
  std::vector<Key> keys;
  int64_t bytes = 0;
  bool more = false;
  while (jobs.Next() && due(jobs)) {
    more = std::ssize(keys) == kRemovalsAtOnce || bytes >= kRemovedBytesAtOnce;
    if (more) break;
    keys.push_back({StringAt(jobs, 0), StringAt(jobs, 1)});
    bytes += jobs.Integer(2);
  }
  for (const Key& key : keys) RemoveJob(db, key);
  return more;
}

}  // namespace

size_t SourceBytes(const ScriptSpec& spec) {
  size_t bytes = kRowBytes + spec.source.size() + spec.packed_args.size();
  for (const ModuleSource& module : spec.modules) bytes += kRowBytes + module.source.size();
  return bytes;
}

size_t SourceBytes(Connection& db, const Key& owner) {
  return db.QueryInteger(
      "SELECT ?3 + length(source) + length(arguments) + ("
      "SELECT coalesce(sum(?3 + length(source)), 0) FROM modules WHERE namespace = ?1 AND owner = "
      "?2"
      ") FROM sources WHERE namespace = ?1 AND owner = ?2",
      {owner.name_space, owner.name, Number(kRowBytes)});
}

std::optional<ScriptSpec> ReadSource(Connection& db, const Key& owner) {
  Rows row = db.Query(
      "SELECT file, cpu, memory, timeout, isolated, source, arguments FROM sources "
      "WHERE namespace = ? AND owner = ?",
      {owner.name_space, owner.name});
  if (!row.Next()) return std::nullopt;
  ScriptSpec spec;
  spec.name_space = owner.name_space;
  spec.name = row.Bytes(0);
  spec.limits = LimitsAt(row, 1);
  spec.isolated = row.Integer(4) != 0;
  spec.source = row.Bytes(5);
  spec.packed_args = row.Bytes(6);
  Rows rows = db.Query("SELECT name, file, source FROM modules WHERE namespace = ? AND owner = ?",
                       {owner.name_space, owner.name});
  while (rows.Next()) {
    spec.modules.push_back({StringAt(rows, 0), StringAt(rows, 1), StringAt(rows, 2)});
  }
  return spec;
}

void AppendEvents(Connection& db, const Key& owner, uint64_t skipped,
                  const std::deque<Event>& events, size_t kept_bytes) {
  if (events.empty()) return;
  int64_t number = 0;
  int64_t position = 0;
  {
    Rows log = db.Query("SELECT number, position FROM logs WHERE namespace = ? AND owner = ?",
                        {owner.name_space, owner.name});
    if (!log.Next()) return;
    number = log.Integer(0) + Number(skipped);
    position = log.Integer(1);
  }
  for (const Event& event : events) {
    position += Number(Weight(event));
    db.Execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)",
               {owner.name_space, owner.name, ++number, position, Nanoseconds(event.time),
                KindOf(event.what), Blob{Payload(event.what)}});
  }
  db.Execute("UPDATE logs SET number = ?, position = ? WHERE namespace = ? AND owner = ?",
             {number, position, owner.name_space, owner.name});
  if (position <= Number(kept_bytes)) return;
  // The search passes only over rows that are then removed.
  db.Execute(
      "DELETE FROM events WHERE namespace = ?1 AND owner = ?2 AND number < ("
      "SELECT number FROM events WHERE namespace = ?1 AND owner = ?2 AND position > ?3 "
      "ORDER BY number LIMIT 1)",
      {owner.name_space, owner.name, position - Number(kept_bytes)});
}

std::optional<uint64_t> LastEventNumber(Connection& db, const Key& owner) {
  Rows log = db.Query("SELECT number FROM logs WHERE namespace = ? AND owner = ?",
                      {owner.name_space, owner.name});
  if (!log.Next()) return std::nullopt;
  return log.Integer(0);
}

std::vector<Event> ReadEvents(Connection& db, const Key& owner, uint64_t after, uint64_t until,
                              size_t bytes) {
  std::vector<Event> events;
  Rows rows = db.Query(
      "SELECT number, time, kind, payload FROM events "
      "WHERE namespace = ? AND owner = ? AND number > ? AND number <= ? ORDER BY number",
      {owner.name_space, owner.name, Number(after), Number(until)});
  for (size_t weight = 0; weight < bytes && rows.Next(); weight += Weight(events.back())) {
    events.push_back({static_cast<uint64_t>(rows.Integer(0)), TimeAt(rows, 1),
                      MakeWritten(rows.Bytes(2), StringAt(rows, 3))});
  }
  return events;
}

uint64_t PutService(Connection& db, const ServiceSpec& spec, WallClock::time_point deployed) {
  const std::string& name_space = spec.script.name_space;
  const int64_t version = 1 + StoredVersion(db, {name_space, spec.name});
  db.Execute("INSERT OR REPLACE INTO services VALUES (?, ?, ?, ?, ?)",
             {name_space, spec.name, version, Nanoseconds(deployed), int64_t{spec.workers}});
  const Key owner = ServiceOwner({name_space, spec.name});
  AddLog(db, owner);
  ForgetSource(db, owner);
  AddSource(db, owner, spec.script);
  return version;
}

bool RemoveService(Connection& db, const Key& service) {
  RemoveOwned(db, ServiceOwner(service));
  return db.Execute("DELETE FROM services WHERE namespace = ? AND name = ?",
                    {service.name_space, service.name}) > 0;
}

std::vector<StoredService> ReadServices(Connection& db) {
  std::vector<StoredService> services;
  Rows rows = db.Query("SELECT namespace, name, version, deployed, workers FROM services");
  while (rows.Next()) {
    services.push_back({.key = {StringAt(rows, 0), StringAt(rows, 1)},
                        .workers = static_cast<int>(rows.Integer(4)),
                        .version = static_cast<uint64_t>(rows.Integer(2)),
                        .deployed = TimeAt(rows, 3)});
  }
  return services;
}

std::optional<ScriptSpec> ReadVersion(Connection& db, const Key& service, uint64_t version) {
  if (StoredVersion(db, service) != Number(version)) return std::nullopt;
  return ReadSource(db, ServiceOwner(service));
}

void AddJob(Connection& db, const Key& job, const ScriptInfo& info, const ScriptSpec* restart) {
  db.Execute("INSERT INTO jobs (namespace, id, name, submitted, runs) VALUES (?, ?, ?, ?, 1)",
             {job.name_space, job.name, Blob{info.name}, Nanoseconds(info.place.started)});
  AddLog(db, job);
  if (restart != nullptr) AddSource(db, job, *restart);
}

void CountRuns(Connection& db, const Key& job, uint32_t runs) {
  db.Execute("UPDATE jobs SET runs = ? WHERE namespace = ? AND id = ?",
             {int64_t{runs}, job.name_space, job.name});
}

void ForgetSource(Connection& db, const Key& owner) {
  const std::initializer_list<Parameter> key = {owner.name_space, owner.name};
  db.Execute("DELETE FROM sources WHERE namespace = ? AND owner = ?", key);
  db.Execute("DELETE FROM modules WHERE namespace = ? AND owner = ?", key);
}

void FinishJob(Connection& db, const Key& job, const JobRecord& record) {
  const Outcome& outcome = *record.outcome;
  const std::optional<Failure>& failure = outcome.failure;
  const std::optional<Progress>& progress = record.info.progress;
  const Totals before = ReadTotals(db, job.name_space);
  const int64_t bytes = Number(ResultBytes(outcome)) + KeptEventBytes(db, job);
  db.Execute(
      "UPDATE jobs SET runs = ?, ended = ?, end_number = ?, bytes = ?, position = ?, "
      "error_kind = ?, cpu = ?, elapsed = ?, peak_memory = ?, progress_done = ?, "
      "progress_total = ? WHERE namespace = ? AND id = ?",
      {int64_t{record.runs}, Nanoseconds(record.ended), before.jobs + 1, bytes, before.bytes,
       failure ? Parameter(ErrorKindName(failure->kind)) : Parameter(), outcome.usage.cpu.count(),
       outcome.usage.elapsed.count(), Number(outcome.usage.peak_memory_bytes),
       progress ? Parameter(progress->done) : Parameter(),
       progress ? Parameter(progress->total) : Parameter(), job.name_space, job.name});
  const Failure none;
  const Failure& error = failure ? *failure : none;
  db.Execute("INSERT OR IGNORE INTO outcomes VALUES (?, ?, ?, ?, ?)",
             {job.name_space, job.name, Blob{failure ? error.packed_value : outcome.packed_results},
              Blob{error.message}, Blob{error.traceback}});
  ForgetSource(db, job);
}

bool TrimJobs(Connection& db, const std::string& name_space, const KeepLimits& limits) {
  const Totals totals = ReadTotals(db, name_space);
  return RemoveJobs(
      db,
      db.Query("SELECT namespace, id, bytes, end_number, position FROM jobs "
               "WHERE namespace = ? AND ended IS NOT NULL ORDER BY end_number",
               {name_space}),
      [&](const Rows& job) {
        const int64_t newer = totals.jobs - job.Integer(3);
        return std::cmp_greater_equal(newer, limits.jobs) ||
               (newer > 0 && std::cmp_greater(totals.bytes - job.Integer(4), limits.jobs_bytes));
      });
}

bool TrimJobs(Connection& db, const KeepLimits& limits) {
  std::vector<std::string> name_spaces;
  for (Rows rows = db.Query("SELECT DISTINCT namespace FROM jobs"); rows.Next();) {
    name_spaces.push_back(StringAt(rows, 0));
  }
  return std::ranges::any_of(
      name_spaces, [&](const std::string& name_space) { return TrimJobs(db, name_space, limits); });
}

bool ShedJobs(Connection& db, const std::string& name_space, uint64_t bytes) {
  std::vector<std::string> ids;
  {
    Rows jobs = db.Query(
        "SELECT id, position + end_number * ? FROM jobs "
        "WHERE namespace = ? AND ended IS NOT NULL ORDER BY end_number",
        {Number(kRowBytes), name_space});
    if (!jobs.Next()) return false;
    const int64_t goal = jobs.Integer(1) + Number(bytes);
    const int64_t newest = db.QueryInteger(
        "SELECT position + end_number * ? FROM jobs "
        "WHERE namespace = ? AND ended IS NOT NULL ORDER BY end_number DESC LIMIT 1",
        {Number(kRowBytes), name_space});
    if (newest < goal) return false;
    do {
      ids.push_back(StringAt(jobs, 0));
    } while (jobs.Next() && jobs.Integer(1) < goal);
  }
  for (const std::string& id : ids) RemoveJob(db, {name_space, id});
  return true;
}

void RemoveJob(Connection& db, const Key& job) {
  RemoveOwned(db, job);
  db.Execute("DELETE FROM jobs WHERE namespace = ? AND id = ?", {job.name_space, job.name});
}

std::optional<WallClock::time_point> RemoveOldJobs(Connection& db, WallClock::time_point time) {
  RemoveJobs(db,
             db.Query("SELECT namespace, id, bytes FROM jobs WHERE ended < ? ORDER BY ended",
                      {Nanoseconds(time)}),
             [](const Rows&) { return true; });
  Rows oldest = db.Query("SELECT ended FROM jobs WHERE ended IS NOT NULL ORDER BY ended LIMIT 1");
  if (!oldest.Next()) return std::nullopt;
  return TimeAt(oldest, 0);
}

std::optional<JobRecord> ReadFinishedJob(Connection& db, const Key& job, bool with_outcome) {
  Rows info = db.Query("SELECT " LUAD_JOB_INFO
                       " FROM jobs WHERE namespace = ? AND id = ? AND ended IS NOT NULL",
                       {job.name_space, job.name});
  if (!info.Next()) return std::nullopt;
  JobRecord record = ReadInfo(info);
  if (!with_outcome) return record;
  Rows row =
      db.Query("SELECT value, message, traceback FROM outcomes WHERE namespace = ? AND owner = ?",
               {job.name_space, job.name});
  if (!row.Next()) return std::nullopt;
  if (std::optional<Failure>& failure = record.outcome->failure) {
    *failure = {failure->kind, StringAt(row, 1), StringAt(row, 2), StringAt(row, 0)};
  } else {
    record.outcome->packed_results = row.Bytes(0);
  }
  return record;
}

std::vector<ScriptInfo> ListFinishedJobs(Connection& db, const std::string& name_space,
                                         const Place& place, size_t count) {
  std::vector<ScriptInfo> jobs;
  Rows rows = db.Query("SELECT " LUAD_JOB_INFO
                       " FROM jobs WHERE namespace = ? AND ended IS NOT NULL AND "
                       "(submitted, id) < (?, ?) ORDER BY submitted DESC, id DESC LIMIT ?",
                       {name_space, Nanoseconds(place.started), place.id, Number(count)});
  while (rows.Next()) jobs.push_back(ReadInfo(rows).info);
  return jobs;
}

std::vector<UnfinishedJob> ReadUnfinishedJobs(Connection& db) {
  std::vector<UnfinishedJob> jobs;
  Rows rows = db.Query("SELECT " LUAD_JOB_INFO
                       ", namespace FROM jobs WHERE ended IS NULL ORDER BY submitted");
  while (rows.Next()) {
    const Key key = {StringAt(rows, 11), StringAt(rows, 0)};
    jobs.push_back({key, ReadInfo(rows), SourceBytes(db, key) > 0});
  }
  return jobs;
}

void AddToken(Connection& db, const Token& token) {
  db.Execute(
      "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {token.id, Blob{token.hash}, token.name_space, RoleName(token.role), token.label,
       Nanoseconds(token.created), Nanoseconds(token.expires), token.ceilings.cpu.count(),
       Number(token.ceilings.memory_bytes), token.ceilings.timeout.count(), token.created_by});
}

void RemoveToken(Connection& db, const std::string& id) {
  db.Execute("DELETE FROM tokens WHERE id = ?", {id});
}

std::vector<Token> ReadTokens(Connection& db) {
  std::vector<Token> tokens;
  Rows rows = db.Query(
      "SELECT id, hash, namespace, role, label, cpu, memory, timeout, created, expires, "
      "created_by FROM tokens");
  while (rows.Next()) {
    tokens.push_back({StringAt(rows, 0), StringAt(rows, 1), StringAt(rows, 2),
                      RoleNamed(rows.Bytes(3)), StringAt(rows, 4), LimitsAt(rows, 5),
                      TimeAt(rows, 8), TimeAt(rows, 9), StringAt(rows, 10)});
  }
  return tokens;
}

}  // namespace luad::server::tables
