#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

#include "luad/runtime.h"
#include "server/events/event_log.h"
#include "server/events/transcript.h"
#include "server/limits.h"
#include "server/state/tables.h"

namespace luad::server {

// Deploys, stores and restarts services. Calls do not pass through here. Memory changes only when a
// commit is done, and in the order of the commits, so the two always agree. It is for the keeper's
// thread.
class Services {
 public:
  // Exactly one of `service` and `failure` is set.
  struct Deployed {
    std::optional<ServiceInfo> service;
    std::optional<Failure> failure;
    Transcript transcript;
  };

  struct Page {
    std::vector<ServiceInfo> services;
    bool more = false;
  };

  Services(Keeper& keeper, Runtime& runtime, const KeepLimits& limits, const RpcLimits& rpc)
      : keeper_(keeper),
        runtime_(runtime),
        limits_(limits),
        ceilings_(rpc.ceilings),
        transcript_bytes_(rpc.output_bytes) {}

  // Starts what an earlier daemon stored. From its return on, calls to these wait for them to load.
  // One that comes without its script fails for want of memory, and so is restarted a moment later.
  void Recover(std::vector<tables::StoredService> stored);

  // If `left` stops before the version has loaded, nothing changes.
  void Deploy(ServiceSpec spec, const std::stop_token& left, Done<Deployed> done);
  void Undeploy(const Key& key, Done<std::monostate> done);
  // Up to `count` of those whose names follow `after`.
  [[nodiscard]] Page List(const Key& after, size_t count) const;

  // By the service's name. Null if there is none.
  [[nodiscard]] std::shared_ptr<EventLog> LogOf(const Key& key) const;
  // The same, but NOT_FOUND, or UNAVAILABLE while it waits to restart.
  [[nodiscard]] absl::StatusOr<std::shared_ptr<Script>> ScriptOf(const Key& key) const;
  // The same: its earlier versions that still have calls, also after it was removed.
  [[nodiscard]] std::vector<Draining> DrainingOf(const Key& key) const;
  // The service that a live script belongs to, or else `script` itself.
  [[nodiscard]] Key NameOf(const Key& script) const;
  // Completes `info` if its id is that of a service's script.
  void Describe(ScriptInfo& info) const;

  // From now on nothing restarts.
  void Interrupt() { stopping_ = true; }
  // Tries once more to store what waits.
  void Sync();

 private:
  struct Run;

  // A deployed service. Its script stays on the disk, as nobody would pay for a copy here.
  struct Entry {
    Key key;
    std::shared_ptr<EventLog> log;
    // The run that has the name, also after it has died. Null if none could be made.
    std::shared_ptr<Run> run;
    // All but what the run knows.
    ServiceInfo info;
    Duration restart_delay = kFirstRestartDelay;
    uint64_t restart_ticket = 0;  // Of the timer that is to restart it.
  };

  [[nodiscard]] absl::Status CheckRoom(const Key& key) const;
  absl::StatusOr<std::shared_ptr<Run>> CreateRun(ServiceSpec spec);
  void OnLoaded(const std::shared_ptr<Run>& run, std::vector<std::string> functions);
  void OnEnded(const std::shared_ptr<Run>& run, std::optional<Failure> failure);
  void Commit(const std::shared_ptr<Run>& run);
  void EndDeploy(Run& run, absl::StatusOr<Deployed> result);

  Entry& Install(const Key& key, int workers, uint64_t version, WallClock::time_point deployed);
  Transcript Publish(Entry& entry, std::shared_ptr<Run> run);
  // Publishes a new run, for the caller to load. Null if it cannot, and then it tries again later.
  std::shared_ptr<Run> Revive(Entry& entry, absl::StatusOr<ScriptSpec> script);
  // For a run that has lost its name. It may be null.
  void NoteDraining(const std::shared_ptr<Run>& run);
  void OnDeath(Entry& entry, Failure failure);
  void RestartAfter(Entry& entry, Duration delay);
  void Restart(const Key& key, uint64_t ticket);

  // Null if that restart has been overtaken.
  [[nodiscard]] Entry* AwaitingRestart(const Key& key, uint64_t ticket);
  [[nodiscard]] Entry* EntryOf(const Run& run);
  [[nodiscard]] ServiceInfo InfoOf(const Entry& entry) const;

  Keeper& keeper_;
  Runtime& runtime_;
  const KeepLimits limits_;
  const ScriptLimits ceilings_;
  const size_t transcript_bytes_;
  std::map<Key, Entry> entries_;
  std::map<std::string, std::shared_ptr<Run>> runs_;  // Those that have not ended, by id.
  std::multimap<Key, std::shared_ptr<Run>> draining_;
  std::multiset<Key> deploying_;
  uint64_t restart_tickets_ = 0;
  bool stopping_ = false;
};

}  // namespace luad::server
