#pragma once

#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "server/events/follower.h"
#include "server/jobs/jobs.h"
#include "server/services/services.h"

namespace luad::server {

// Finds scripts of every kind by what users call them. It is for the keeper's thread.
class Directory {
 public:
  struct Page {
    std::vector<ScriptInfo> scripts;
    bool more = false;
  };

  struct Inspected {
    ScriptInfo info;
    Inspection tasks;
    std::vector<Draining> draining;
  };

  Directory(Keeper& keeper, Runtime& runtime, Jobs& jobs, Services& services)
      : keeper_(keeper), runtime_(runtime), jobs_(jobs), services_(services) {}

  // Lists `script` as a REPL for as long as it lives.
  void AddRepl(Script& script);

  // The first `count` below `place`. With `all`, also jobs that have ended.
  void List(const std::string& name_space, const Place& place, size_t count, bool all,
            Done<Page> done);
  // Gives the script's last state. `done` may run on any thread, as may Inspect's.
  void Cancel(const Key& key, std::stop_token left, Done<std::string_view> done);
  // `key` may also be a service's name, in these two.
  void Inspect(const Key& key, Done<Inspected> done);
  absl::StatusOr<std::shared_ptr<Follower>> Follow(const Key& key, Follower::Options options);

 private:
  // Says why `key` has no tasks to show. `service` is what Services::ScriptOf said of it.
  void RefuseInspect(const Key& key, const absl::Status& service, Done<Inspected> done);
  [[nodiscard]] std::vector<ScriptInfo> ListLive(const std::string& name_space, const Place& place,
                                                 size_t count) const;
  // Of a script that is not a job.
  [[nodiscard]] ScriptInfo Describe(const Script& script, ScriptStatus status) const;

  Keeper& keeper_;
  Runtime& runtime_;
  Jobs& jobs_;
  Services& services_;
  std::set<std::string> repls_;
  Tally inspections_;
};

}  // namespace luad::server
