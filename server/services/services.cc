#include "server/services/services.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "server/log.h"
#include "server/services/run_observer.h"

namespace luad::server {
namespace {

using storage::Connection;

Key KeyOf(const ServiceSpec& spec) { return {spec.script.name_space, spec.name}; }

absl::Status NoService(const Key& key) {
  return absl::NotFoundError(fmt::format("there is no service '{}'", key.name));
}

// Says it in the service's log and in the daemon's.
void Report(EventLog& log, const Key& key, LogLevel level, const std::string& text) {
  LogAbout(key.name_space, level, fmt::format("service {}: {}", FullName(key), text));
  log.Add(LogLine{level, text});
}

}  // namespace

// One run of one version.
struct Services::Run {
  // What a run has until its Deploy is answered.
  struct Deploying {
    std::shared_ptr<const ServiceSpec> spec;
    Done<Deployed> done;
    std::stop_token left;
    std::optional<std::stop_callback<std::function<void()>>> stop_when_left;
  };

  Key key;
  std::shared_ptr<Service> service;
  std::shared_ptr<RunObserver> observer;
  std::unique_ptr<Deploying> deploying;
  uint64_t version = 0;  // 0 until it is published.
  std::optional<std::chrono::steady_clock::time_point> loaded;
  std::vector<std::string> functions;
  std::optional<Failure> end;
  bool committing = false;
};

void Services::Recover(std::vector<tables::StoredService> stored) {
  std::vector<std::shared_ptr<Run>> runs;
  for (auto& [key, workers, version, deployed, script] : stored) {
    Entry& entry = Install(key, workers, version, deployed);
    entry.log->Add(
        LogLine{LogLevel::kInfo, fmt::format("starting version {} with the daemon", version)});
    absl::StatusOr<ScriptSpec> read =
        absl::ResourceExhaustedError("the stored services do not all fit in memory at once");
    if (script) read = *std::move(script);
    if (auto run = Revive(entry, std::move(read))) runs.push_back(std::move(run));
  }
  // Only now, since one may call another as it loads.
  for (const std::shared_ptr<Run>& run : runs) run->service->Load();
}

void Services::Deploy(ServiceSpec spec, const std::stop_token& left, Done<Deployed> done) {
  if (stopping_) return done(ShuttingDown());
  const Key key = KeyOf(spec);
  if (absl::Status room = CheckRoom(key); !room.ok()) return done(std::move(room));
  const absl::StatusOr<std::shared_ptr<Run>> made = CreateRun(spec);
  if (!made.ok()) return done(made.status());

  Run& run = **made;
  deploying_.insert(key);
  run.deploying = std::make_unique<Run::Deploying>();
  run.deploying->spec = std::make_shared<ServiceSpec>(std::move(spec));
  run.deploying->done = std::move(done);
  run.deploying->left = left;
  run.service->Load();
  run.deploying->stop_when_left.emplace(left, [script = run.service->script()] {
    script->Stop({ErrorKind::kCancelled, "the client cancelled the call or went away"});
  });
}

void Services::Undeploy(const Key& key, Done<std::monostate> done) {
  const std::shared_ptr<EventLog> log = LogOf(key);
  if (!log) return done(NoService(key));
  const auto remove = [key](Connection& db) {
    return tables::RemoveService(db, key) ? absl::OkStatus() : NoService(key);
  };
  const auto removed = [this, key, done = std::move(done)](const absl::Status& status) {
    if (absl::IsNotFound(status)) return done(status);
    if (!status.ok()) return done(Explain("the service cannot be removed", status));
    const Entry entry = std::move(entries_.extract(key).mapped());
    if (entry.run) entry.run->service->Retire();
    NoteDraining(entry.run);
    entry.log->Discard();
    LogAbout(key.name_space, LogLevel::kInfo, fmt::format("service {}: removed", FullName(key)));
    done(std::monostate());
  };
  // This gives those who follow its log the last lines.
  log->Sync([this, key, remove, removed] { keeper_.Write(key.name_space, 0, remove, removed); });
}

Services::Page Services::List(const Key& after, size_t count) const {
  Page page;
  size_t bytes = 0;
  for (auto entry = entries_.upper_bound(after);
       entry != entries_.end() && entry->first.name_space == after.name_space; ++entry) {
    page.more = page.services.size() == count || bytes > kBatchBytes;
    if (page.more) break;
    const ServiceInfo& info = page.services.emplace_back(InfoOf(entry->second));
    for (const std::string& function : info.functions) bytes += function.size();
    if (const auto& error = info.last_error) {
      bytes += error->message.size() + error->traceback.size();
    }
  }
  return page;
}

std::shared_ptr<EventLog> Services::LogOf(const Key& key) const {
  const auto entry = entries_.find(key);
  return entry != entries_.end() ? entry->second.log : nullptr;
}

absl::StatusOr<std::shared_ptr<Script>> Services::ScriptOf(const Key& key) const {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return NoService(key);
  const Entry& entry = found->second;
  if (entry.run && !entry.run->end) return entry.run->service->script();
  return absl::UnavailableError(fmt::format("the service '{}' is waiting to restart", key.name));
}

std::vector<Draining> Services::DrainingOf(const Key& key) const {
  std::vector<Draining> versions;
  for (auto [found, end] = draining_.equal_range(key); found != end; ++found) {
    const Run& run = *found->second;
    if (const uint64_t calls = run.service->counts().in_flight; calls > 0) {
      versions.push_back({run.service->script()->id(), run.version, calls});
    }
  }
  return versions;
}

Key Services::NameOf(const Key& script) const {
  const auto run = runs_.find(script.name);
  const bool found = run != runs_.end() && run->second->key.name_space == script.name_space;
  return found ? run->second->key : script;
}

void Services::Describe(ScriptInfo& info) const {
  const auto found = runs_.find(info.place.id);
  if (found == runs_.end()) return;
  const Run& run = *found->second;
  const auto entry = entries_.find(run.key);
  const bool current = entry != entries_.end() && entry->second.run.get() == &run;
  info.kind = "service";
  info.name = run.key.name;
  info.version = run.version;
  info.state = current && run.loaded      ? "running"
               : current || run.deploying ? "loading"
                                          : "draining";
}

void Services::Sync() {
  for (const auto& [key, entry] : entries_) entry.log->Sync();
}

absl::Status Services::CheckRoom(const Key& key) const {
  if (entries_.contains(key) || entries_.size() + deploying_.size() < limits_.services) {
    return absl::OkStatus();
  }
  std::set<std::string_view> names = {key.name};
  const Key first = {key.name_space, ""};
  for (auto entry = entries_.lower_bound(first);
       entry != entries_.end() && entry->first.name_space == key.name_space; ++entry) {
    names.insert(entry->first.name);
  }
  for (auto other = deploying_.lower_bound(first);
       other != deploying_.end() && other->name_space == key.name_space;
       other = deploying_.upper_bound(*other)) {
    names.insert(other->name);
  }
  if (names.size() <= limits_.services) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("the limit of {} services is reached (--max-services)", limits_.services));
}

absl::StatusOr<std::shared_ptr<Services::Run>> Services::CreateRun(ServiceSpec spec) {
  auto run = std::make_shared<Run>();
  // `runs_` keeps the run until it has ended.
  const std::weak_ptr<Run> weak = run;
  RunObserver::Hooks hooks = {
      .loaded = [this, weak](auto functions) { OnLoaded(weak.lock(), std::move(functions)); },
      .ended = [this, weak](auto failure) { OnEnded(weak.lock(), std::move(failure)); }};
  run->key = KeyOf(spec);
  run->observer = std::make_shared<RunObserver>(keeper_, std::move(hooks), transcript_bytes_);
  auto service = runtime_.CreateService(std::move(spec), run->observer);
  if (!service.ok()) return service.status();
  run->service = *std::move(service);
  runs_.emplace(run->service->script()->id(), run);
  return run;
}

void Services::OnLoaded(const std::shared_ptr<Run>& run, std::vector<std::string> functions) {
  run->loaded = std::chrono::steady_clock::now();
  run->functions = std::move(functions);
  if (Entry* entry = EntryOf(*run)) entry->info.functions = run->functions;
  if (!run->deploying) return;
  run->deploying->stop_when_left.reset();
  if (run->deploying->left.stop_requested()) return run->service->Retire();
  Commit(run);
}

void Services::OnEnded(const std::shared_ptr<Run>& run, std::optional<Failure> failure) {
  runs_.erase(run->service->script()->id());
  for (auto [found, end] = draining_.equal_range(run->key); found != end;) {
    found = found->second == run ? draining_.erase(found) : std::next(found);
  }
  run->end = std::move(failure).value_or(Failure{ErrorKind::kCancelled, "the service was retired"});
  if (Entry* entry = EntryOf(*run)) {
    OnDeath(*entry, *run->end);
  } else if (run->deploying && !run->committing) {
    EndDeploy(*run, Deployed{{}, run->end, run->observer->Connect(nullptr)});
  }
}

void Services::Commit(const std::shared_ptr<Run>& run) {
  const std::shared_ptr<const ServiceSpec> spec = run->deploying->spec;
  const WallClock::time_point now = WallClock::now();
  const auto version = std::make_shared<uint64_t>();
  run->committing = true;
  keeper_.Write(
      run->key.name_space, tables::SourceBytes(spec->script),
      [=](Connection& db) {
        *version = tables::PutService(db, *spec, now);
        return absl::OkStatus();
      },
      [=, this](const absl::Status& stored) {
        if (!stored.ok()) {
          run->service->Retire();
          return EndDeploy(*run, Explain("the service cannot be stored", stored));
        }
        Entry& entry = Install(run->key, spec->workers, *version, now);
        entry.info.functions = run->functions;
        Report(*entry.log, run->key, LogLevel::kInfo,
               fmt::format("version {} is deployed", *version));
        Transcript transcript = Publish(entry, run);
        if (run->end) OnDeath(entry, *run->end);
        EndDeploy(*run, Deployed{InfoOf(entry), {}, std::move(transcript)});
      });
}

void Services::EndDeploy(Run& run, absl::StatusOr<Deployed> result) {
  deploying_.erase(deploying_.find(run.key));
  std::exchange(run.deploying, nullptr)->done(std::move(result));
}

Services::Entry& Services::Install(const Key& key, int workers, uint64_t version,
                                   WallClock::time_point deployed) {
  Entry& entry = entries_[key];
  if (!entry.log) {
    entry.log = std::make_shared<EventLog>(keeper_, ServiceOwner(key), limits_.output_bytes);
  }
  entry.info = {};
  entry.info.name = key.name;
  entry.info.version = version;
  entry.info.deployed = deployed;
  entry.info.workers = workers;
  entry.key = key;
  entry.restart_delay = kFirstRestartDelay;
  entry.restart_ticket = 0;
  return entry;
}

Transcript Services::Publish(Entry& entry, std::shared_ptr<Run> run) {
  run->version = entry.info.version;
  entry.log->AddWriter(run->service->script());
  Transcript transcript = run->observer->Connect(entry.log);
  run->service->Publish();
  NoteDraining(std::exchange(entry.run, std::move(run)));
  return transcript;
}

std::shared_ptr<Services::Run> Services::Revive(Entry& entry, absl::StatusOr<ScriptSpec> script) {
  if (script.ok()) LowerTo(ceilings_, script->limits);
  absl::StatusOr<std::shared_ptr<Run>> run =
      script.ok() ? CreateRun({entry.key.name, *std::move(script), entry.info.workers})
                  : script.status();
  if (!run.ok()) {
    const Failure failure = {ErrorKind::kRuntime, std::string(run.status().message())};
    // An empty version fails in its place, so that calls learn why and are not NOT_FOUND.
    ServiceSpec empty = {.name = entry.key.name, .script = {}};
    empty.script.name_space = entry.key.name_space;
    run = CreateRun(empty);
    if (!run.ok()) {
      OnDeath(entry, failure);
      return nullptr;
    }
    (*run)->service->script()->Stop(failure);
  }
  Publish(entry, *run);
  return *std::move(run);
}

void Services::NoteDraining(const std::shared_ptr<Run>& run) {
  if (run && !run->end) draining_.emplace(run->key, run);
}

void Services::OnDeath(Entry& entry, Failure failure) {
  if (stopping_) return;
  const auto loaded = entry.run ? std::exchange(entry.run->loaded, std::nullopt) : std::nullopt;
  if (loaded && std::chrono::steady_clock::now() - *loaded >= kSteadyTime) {
    entry.restart_delay = kFirstRestartDelay;
  }
  const Duration delay = entry.restart_delay;
  entry.restart_delay = std::min(2 * delay, kLongestRestartDelay);

  Report(*entry.log, entry.key, LogLevel::kError,
         fmt::format("version {} died, and restarts in {}: {}: {}", entry.info.version,
                     FormatDuration(delay), ErrorKindName(failure.kind), failure.message));
  if (!failure.traceback.empty()) entry.log->Add(LogLine{LogLevel::kError, failure.traceback});
  ++entry.info.restarts;
  // It is kept for long and listed by the thousand.
  if (failure.packed_value.size() > kInlineBytes) std::string().swap(failure.packed_value);
  entry.info.last_error = std::move(failure);
  RestartAfter(entry, delay);
}

void Services::RestartAfter(Entry& entry, Duration delay) {
  entry.restart_ticket = ++restart_tickets_;
  keeper_.After(delay,
                [this, key = entry.key, ticket = entry.restart_ticket] { Restart(key, ticket); });
}

// A namespace has few reads at once, and from there on the runtime charges for the script.
void Services::Restart(const Key& key, uint64_t ticket) {
  const Entry* due = AwaitingRestart(key, ticket);
  if (due == nullptr) return;
  keeper_.Read<ScriptSpec>(
      key.name_space,
      [key, version = due->info.version](Connection& db) -> absl::StatusOr<ScriptSpec> {
        std::optional<ScriptSpec> script = tables::ReadVersion(db, key, version);
        if (!script) return NoService(key);
        return *std::move(script);
      },
      [this, key, ticket](absl::StatusOr<ScriptSpec> script) {
        Entry* entry = AwaitingRestart(key, ticket);
        if (entry == nullptr) return;
        // The read has seen a commit that this thread is about to hear of.
        if (absl::IsNotFound(script.status())) return RestartAfter(*entry, entry->restart_delay);
        if (const auto run = Revive(*entry, std::move(script))) run->service->Load();
      });
}

Services::Entry* Services::AwaitingRestart(const Key& key, uint64_t ticket) {
  const auto found = entries_.find(key);
  const bool due = !stopping_ && found != entries_.end() && found->second.restart_ticket == ticket;
  return due ? &found->second : nullptr;
}

Services::Entry* Services::EntryOf(const Run& run) {
  const auto entry = entries_.find(run.key);
  return entry != entries_.end() && entry->second.run.get() == &run ? &entry->second : nullptr;
}

ServiceInfo Services::InfoOf(const Entry& entry) const {
  ServiceInfo info = entry.info;
  info.draining = DrainingOf(entry.key);
  info.state = "restarting";
  if (!entry.run) return info;
  info.counts = entry.run->service->counts();
  if (entry.run->end) return info;
  info.state = entry.run->loaded ? "running" : "loading";
  info.id = entry.run->service->script()->id();
  return info;
}

}  // namespace luad::server
