#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "luad/runtime.h"
#include "server/events/event_log.h"
#include "server/limits.h"
#include "server/state/tables.h"
#include "server/state/tally.h"

namespace luad::server {

// Runs jobs, and tells nobody of anything that is not stored yet. A job is live, and in memory,
// from the commit that adds it to the one that ends it. It is for the keeper's thread.
class Jobs {
 public:
  using Record = std::shared_ptr<const JobRecord>;

  // As many jobs may be live, or about to be, as the runtime allows scripts.
  Jobs(Keeper& keeper, Runtime& runtime, const KeepLimits& limits, const RuntimeLimits& shared)
      : keeper_(keeper),
        runtime_(runtime),
        limits_(limits),
        most_jobs_(shared.scripts),
        most_ending_bytes_(std::max(shared.memory_bytes / 2, kLeastEndingsBytes)),
        share_(shared.namespace_share) {}

  // Starts again, or ends as `interrupted`, a job that an earlier daemon left. `spec` counts only
  // for the first.
  void Recover(tables::UnfinishedJob unfinished, absl::StatusOr<ScriptSpec> spec);
  // Begins to apply the limits to the finished jobs that it left.
  void RemoveOld();

  // Gives the job's id. `spec` must have passed Runtime::Validate.
  void Submit(ScriptSpec spec, bool restart, Done<std::string> done);
  // These are NOT_FOUND if there is no such job.
  void Get(const Key& key, bool with_outcome, Done<Record> done);
  void Wait(const Key& key, std::stop_token left, Done<Record> done);
  // Gives up an ending that the disk refuses for a small one. Fails if even that cannot be stored,
  // though the job has stopped. The record may lack its results.
  void Cancel(const Key& key, const Failure& failure, std::stop_token left, Done<Record> done);

  // Of live jobs only: null or nothing for any other key.
  [[nodiscard]] std::shared_ptr<EventLog> LogOf(const Key& key) const;
  [[nodiscard]] std::optional<ScriptInfo> InfoOf(const Key& key) const;
  // The live jobs of a namespace. The places last until the keeper's next task.
  [[nodiscard]] std::vector<const Place*> Places(const std::string& name_space) const;

  // Interrupts the jobs. It must come before anything else stops, or a job could fail for want of
  // a service and never start again.
  void Interrupt();
  // Tries once more to store what waits.
  void Sync();
  // How many jobs have stopped without their end being stored.
  [[nodiscard]] size_t CountUnstored() const;

 private:
  class Job;

  std::shared_ptr<Job> Find(const Key& key) const;
  std::shared_ptr<Job> Add(const Key& key, JobRecord record, bool restart);
  void Remove(const Key& key);
  absl::Status Start(const std::shared_ptr<Job>& job, ScriptSpec spec);
  // Takes back a job that was stored but could not start, and then refuses its Submit.
  void Withdraw(const std::shared_ptr<Job>& job, const absl::Status& why,
                const Done<std::string>& done);
  void OnFinish(const std::shared_ptr<Job>& job, Outcome outcome);
  void StoreEnding(Job& job, const Record& record);
  void OnEndingRefused(Job& job, const Record& record, const absl::Status& why);
  void GiveUpEnding(Job& job, const Record& record, const std::string& cause);
  void ReadFinished(const Key& key, bool with_outcome, Done<Record> done);
  void SweepAfter(Duration delay);
  void Sweep();
  void Trim();

  Keeper& keeper_;
  Runtime& runtime_;
  const KeepLimits limits_;
  const size_t most_jobs_;
  const size_t most_ending_bytes_;
  const NamespaceShare share_;
  std::map<Key, std::shared_ptr<Job>> live_;
  Tally held_;           // Those that are live, and those that are being stored.
  Tally ending_bytes_;   // Of the endings that are not stored yet.
  Tally refused_bytes_;  // Of the endings that wait for room on the disk.
  bool sweep_set_ = false;
  bool trimming_ = false;
  bool stopping_ = false;
};

}  // namespace luad::server
