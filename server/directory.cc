#include "server/directory.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/container/flat_hash_set.h"

namespace luad::server {
namespace {

// Leaves the greatest `count` items, in order.
template <typename Item, typename Projection>
void KeepNewest(std::vector<Item>& items, size_t count, Projection place) {
  const auto end = items.begin() + static_cast<ptrdiff_t>(std::min(count, items.size()));
  std::ranges::partial_sort(items, end, std::ranges::greater(), place);
  items.erase(end, items.end());
}

Directory::Page MakePage(std::vector<ScriptInfo> scripts, size_t count) {
  const bool more = scripts.size() > count;
  KeepNewest(scripts, count, &ScriptInfo::place);
  return {std::move(scripts), more};
}

}  // namespace

void Directory::AddRepl(Script& script) {
  repls_.insert(script.id());
  script.WhenEnded([this, id = script.id()](std::optional<ErrorKind>) {
    keeper_.Post([this, id] { repls_.erase(id); });
  });
}

void Directory::List(const std::string& name_space, const Place& place, size_t count, bool all,
                     Done<Page> done) {
  std::vector<ScriptInfo> live = ListLive(name_space, place, count + 1);
  if (!all) return done(MakePage(std::move(live), count));
  // A job that ends meanwhile is seen twice, and never not at all.
  keeper_.Read<Page>(
      name_space,
      [=, live = std::move(live)](storage::Connection& db) mutable {
        auto scripts = tables::ListFinishedJobs(db, name_space, place, count + 1);
        const auto finished = static_cast<ptrdiff_t>(scripts.size());
        for (ScriptInfo& info : live) {
          if (!std::ranges::binary_search(scripts.begin(), scripts.begin() + finished, info.place,
                                          std::ranges::greater(), &ScriptInfo::place)) {
            scripts.push_back(std::move(info));
          }
        }
        return MakePage(std::move(scripts), count);
      },
      std::move(done));
}

void Directory::Cancel(const Key& key, std::stop_token left, Done<std::string_view> done) {
  const Failure failure = {ErrorKind::kCancelled, "cancelled by a client"};
  const auto script = jobs_.LogOf(key) ? nullptr : runtime_.Find(key.name_space, key.name);
  if (script) {
    script->Stop(failure);
    return script->WhenEnded(
        [done = std::move(done)](std::optional<ErrorKind> kind) { done(StateAfter(kind)); });
  }
  const bool service = services_.LogOf(key) != nullptr;
  jobs_.Cancel(key, failure, std::move(left),
               [=, done = std::move(done)](const absl::StatusOr<Jobs::Record>& job) {
                 if (job.ok()) return done((*job)->info.state);
                 if (!absl::IsNotFound(job.status())) return done(job.status());
                 done(absl::NotFoundError(
                     fmt::format("there is no script or job '{}'{}", key.name,
                                 service ? "; to remove that service, undeploy it" : "")));
               });
}

void Directory::Inspect(const Key& key, Done<Inspected> done) {
  absl::StatusOr<std::shared_ptr<Script>> script = runtime_.Find(key.name_space, key.name);
  if (*script == nullptr) script = services_.ScriptOf(key);
  std::optional<ScriptStatus> status = script.ok() ? (*script)->Status() : std::nullopt;
  if (!status) return RefuseInspect(key, script.status(), std::move(done));

  // A script cannot be told that its client has left, so the limit on RPCs does not bound these.
  if (inspections_.Of(key.name_space) >= kInspections) {
    return done(absl::ResourceExhaustedError(
        fmt::format("the limit of {} Inspects at once in a namespace is reached", kInspections)));
  }
  inspections_.Add(key.name_space);

  std::optional<ScriptInfo> info = jobs_.InfoOf(key);
  if (!info) info = Describe(**script, *std::move(status));
  (*script)->Inspect([this, name_space = key.name_space, info = *std::move(info),
                      draining = services_.DrainingOf(key),
                      done = std::move(done)](Inspection tasks) {
    keeper_.Post([this, name_space] { inspections_.Remove(name_space); });
    done(Inspected{info, std::move(tasks), draining});
  });
}

absl::StatusOr<std::shared_ptr<Follower>> Directory::Follow(const Key& key,
                                                            Follower::Options options) {
  std::shared_ptr<EventLog> log = jobs_.LogOf(key);
  if (!log) log = services_.LogOf(services_.NameOf(key));
  // The runtime may still know a job whose end has been stored.
  if (const auto script = runtime_.Find(key.name_space, key.name);
      !log && script && script->Status()) {
    return absl::NotFoundError(fmt::format(
        "the script '{}' has no log; only jobs and deployed services have one", key.name));
  }
  return std::make_shared<Follower>(keeper_, log ? log->owner() : key, log, std::move(options));
}

void Directory::RefuseInspect(const Key& key, const absl::Status& service, Done<Inspected> done) {
  std::string draining;
  for (const Draining& version : services_.DrainingOf(key)) {
    draining +=
        fmt::format("; version {} still has calls, as the script {}", version.version, version.id);
  }
  if (absl::IsUnavailable(service)) {
    return done(absl::UnavailableError(std::string(service.message()) + draining));
  }
  jobs_.Get(key, false, [=, done = std::move(done)](const absl::StatusOr<Jobs::Record>& job) {
    if (job.ok()) {
      return done(absl::NotFoundError(
          fmt::format("the job '{}' has ended ({}), so it has no tasks", key.name,
                      (*job)->outcome ? (*job)->info.state : "its end is not stored yet")));
    }
    if (!absl::IsNotFound(job.status())) return done(job.status());
    done(absl::NotFoundError(
        fmt::format("there is no live script or service '{}'{}", key.name, draining)));
  });
}

std::vector<ScriptInfo> Directory::ListLive(const std::string& name_space, const Place& place,
                                            size_t count) const {
  // A job is listed by when it was submitted, and until its end is stored.
  std::vector<const Place*> jobs = jobs_.Places(name_space);
  absl::flat_hash_set<std::string_view> job_ids(jobs.size());
  for (const Place* job : jobs) job_ids.insert(job->id);
  std::erase_if(jobs, [&](const Place* job) { return *job >= place; });
  KeepNewest(jobs, count, [](const Place* job) -> const Place& { return *job; });

  std::vector<ScriptInfo> scripts;
  scripts.reserve(jobs.size());
  for (const Place* job : jobs) scripts.push_back(*jobs_.InfoOf({name_space, job->id}));
  for (const std::shared_ptr<Script>& script : runtime_.Scripts(name_space)) {
    if (job_ids.contains(script->id())) continue;
    std::optional<ScriptStatus> status = script->Status();
    if (!status || Place{status->started, script->id()} >= place) continue;
    scripts.push_back(Describe(*script, *std::move(status)));
  }
  KeepNewest(scripts, count, &ScriptInfo::place);
  return scripts;
}

ScriptInfo Directory::Describe(const Script& script, ScriptStatus status) const {
  ScriptInfo info = {.place = {status.started, script.id()}};
  TakeUsage(status, info);
  info.name = std::move(status.name);
  if (repls_.contains(script.id())) info.kind = "repl";
  services_.Describe(info);
  return info;
}

}  // namespace luad::server
