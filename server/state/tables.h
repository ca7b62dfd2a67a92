// All the SQL on storage/schema/{scripts,tokens}.sql. These run on the database's threads, and an
// error stays in the connection.

#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "server/access/token.h"
#include "server/limits.h"
#include "server/state/records.h"
#include "storage/connection.h"

namespace luad::server::tables {

using storage::Connection;

// About how much a row adds besides its large columns. Above 0, so that it cannot use the reserve.
inline constexpr size_t kRowBytes = 256;
// The same for what PutService and AddJob store of a script.
size_t SourceBytes(const ScriptSpec& spec);
// The same for what is stored, without reading it.
size_t SourceBytes(Connection& db, const Key& owner);
std::optional<ScriptSpec> ReadSource(Connection& db, const Key& owner);

// Logs. Each is made and removed with its job or service.

// Numbers the events after leaving out `skipped` numbers, and removes those that are no longer
// among the last `kept_bytes`. Does nothing if the log is gone.
void AppendEvents(Connection& db, const Key& owner, uint64_t skipped,
                  const std::deque<Event>& events, size_t kept_bytes);
// Nothing if there is no such log, and 0 if it is empty.
std::optional<uint64_t> LastEventNumber(Connection& db, const Key& owner);
// Those above `after` and up to `until`, until they weigh `bytes`.
std::vector<Event> ReadEvents(Connection& db, const Key& owner, uint64_t after, uint64_t until,
                              size_t bytes);

// Services.

struct StoredService {
  Key key;
  int workers = 0;
  uint64_t version = 0;
  WallClock::time_point deployed;
  std::optional<ScriptSpec> script = {};
};

// Stores the next version, and returns its number.
uint64_t PutService(Connection& db, const ServiceSpec& spec, WallClock::time_point deployed);
// False if there is no such service.
bool RemoveService(Connection& db, const Key& service);
// Of all namespaces, without their scripts.
std::vector<StoredService> ReadServices(Connection& db);
// Nothing unless that is the stored version.
std::optional<ScriptSpec> ReadVersion(Connection& db, const Key& service, uint64_t version);

// Jobs.

struct UnfinishedJob {
  Key key;
  JobRecord record;
  bool restart = false;  // ReadSource has what it takes.
};

// Keeps `restart`, unless it is null, until ForgetSource or FinishJob.
void AddJob(Connection& db, const Key& job, const ScriptInfo& info, const ScriptSpec* restart);
void CountRuns(Connection& db, const Key& job, uint32_t runs);
void ForgetSource(Connection& db, const Key& owner);
void FinishJob(Connection& db, const Key& job, const JobRecord& record);
// Removes some of the oldest finished jobs of a namespace, or of each, that has too many or too
// large ones. Size alone never removes the newest. True if more must go.
bool TrimJobs(Connection& db, const std::string& name_space, const KeepLimits& limits);
bool TrimJobs(Connection& db, const KeepLimits& limits);
// Removes the oldest finished jobs of a namespace, to free `bytes`. If all but the newest would not
// do, it removes none and gives false.
bool ShedJobs(Connection& db, const std::string& name_space, uint64_t bytes);
void RemoveJob(Connection& db, const Key& job);
// Removes some of the jobs that ended before `time`. Returns when the oldest of the rest ended.
std::optional<WallClock::time_point> RemoveOldJobs(Connection& db, WallClock::time_point time);

// Nothing unless it has ended.
std::optional<JobRecord> ReadFinishedJob(Connection& db, const Key& job, bool with_outcome);
// The first `count` below `place`.
std::vector<ScriptInfo> ListFinishedJobs(Connection& db, const std::string& name_space,
                                         const Place& place, size_t count);
// Of all namespaces, oldest first.
std::vector<UnfinishedJob> ReadUnfinishedJobs(Connection& db);

// Tokens.

void AddToken(Connection& db, const Token& token);
void RemoveToken(Connection& db, const std::string& id);
// Of all namespaces.
std::vector<Token> ReadTokens(Connection& db);

}  // namespace luad::server::tables
