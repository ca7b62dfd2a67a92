// All the SQL on storage/schema/scripts.sql. These run on the database's threads, and an error
// stays in the connection.

#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "server/state/records.h"
#include "storage/connection.h"

namespace luad::server::tables {

using storage::Connection;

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
  ServiceSpec spec;
  uint64_t version = 0;
  WallClock::time_point deployed;
};

// Stores the next version, and returns its number.
uint64_t PutService(Connection& db, const ServiceSpec& spec, WallClock::time_point deployed);
// False if there is no such service.
bool RemoveService(Connection& db, const Key& service);
// Of all namespaces.
std::vector<StoredService> ReadServices(Connection& db);

// Jobs.

struct UnfinishedJob {
  Key key;
  JobRecord record;
  std::optional<ScriptSpec> spec;  // If it is to start again.
};

// Keeps `restart`, unless it is null, until ForgetSource or FinishJob.
void AddJob(Connection& db, const Key& job, const ScriptInfo& info, const ScriptSpec* restart);
void CountRuns(Connection& db, const Key& job, uint32_t runs);
void ForgetSource(Connection& db, const Key& owner);
// Also removes jobs of its namespace that are no longer among the last `kept_jobs` to end.
void FinishJob(Connection& db, const Key& job, const JobRecord& record, size_t kept_jobs);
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

}  // namespace luad::server::tables
