#include "server/residents.h"

#include <fmt/core.h>

#include <future>
#include <map>
#include <set>
#include <utility>

#include "server/log.h"

namespace luad::server {
namespace {

using storage::Connection;

// Services may call each other as they load, so all are made before any loads, and until then
// nobody is charged for their scripts. This reads as many as could run together, small ones first.
void ReadScripts(Connection& db, const RuntimeLimits& limits,
                 std::vector<tables::StoredService>& services) {
  std::multimap<size_t, tables::StoredService*> by_size;
  for (tables::StoredService& service : services) {
    by_size.emplace(tables::SourceBytes(db, ServiceOwner(service.key)), &service);
  }
  Tally read;
  for (const auto& [bytes, service] : by_size) {
    const std::string& name_space = service->key.name_space;
    if (!read.Fits(name_space, limits.memory_bytes, limits.namespace_share, bytes)) continue;
    read.Add(name_space, bytes);
    service->script = tables::ReadSource(db, ServiceOwner(service->key));
  }
}

absl::StatusOr<ScriptSpec> ReadScript(storage::Database& database, const Key& job) {
  std::optional<ScriptSpec> spec;
  absl::Status read = database.ReadAndWait([&](Connection& db) {
    spec = tables::ReadSource(db, job);
    return absl::OkStatus();
  });
  if (!read.ok()) return read;
  if (!spec) return absl::NotFoundError("its source is not stored");
  return *std::move(spec);
}

// Waits for the writes that these namespaces have queued.
void AwaitWrites(storage::Database& database, const std::set<std::string>& name_spaces) {
  std::vector<std::future<void>> writes;
  for (const std::string& name_space : name_spaces) {
    const auto done = std::make_shared<std::promise<void>>();
    writes.push_back(done->get_future());
    database.WriteFor(
        name_space, 0, [](Connection&) { return absl::OkStatus(); },
        [done](const absl::Status&) { done->set_value(); }, nullptr);
  }
  for (const std::future<void>& write : writes) write.wait();
}

}  // namespace

Residents::Residents(Keeper& keeper, Runtime& runtime, Gate& gate, const Config& config)
    : jobs_(keeper, runtime, config.keep, config.runtime.limits),
      services_(keeper, runtime, config.keep, config.limits),
      directory_(keeper, runtime, jobs_, services_),
      tokens_(keeper, gate, config.keep),
      host_{runtime,    config.limits, config.runtime.limits, keeper, jobs_, services_,
            directory_, tokens_},
      runtime_limits_(config.runtime.limits) {}

absl::Status Residents::Read(storage::Database& database) {
  const absl::Status read = database.ReadAndWait([this](storage::Connection& db) {
    stored_tokens_ = tables::ReadTokens(db);
    stored_services_ = tables::ReadServices(db);
    ReadScripts(db, runtime_limits_, stored_services_);
    unfinished_jobs_ = tables::ReadUnfinishedJobs(db);
    return absl::OkStatus();
  });
  return read.ok() ? read : Explain("cannot read the stored jobs, services and tokens", read);
}

void Residents::Recover(storage::Database& database, RpcServer& server) {
  host_.keeper.RunAndWait([&] {
    tokens_.Recover(std::move(stored_tokens_), server);
    // Services first, so that a job's call waits for one instead of missing it.
    services_.Recover(std::move(stored_services_));
  });
  std::set<std::string> name_spaces;
  // One at a time, since the runtime charges for a script only once it has it.
  for (tables::UnfinishedJob& job : std::exchange(unfinished_jobs_, {})) {
    name_spaces.insert(job.key.name_space);
    absl::StatusOr<ScriptSpec> spec = job.restart ? ReadScript(database, job.key) : ScriptSpec();
    if (spec.ok()) LowerTo(host_.limits.ceilings, spec->limits);
    host_.keeper.RunAndWait([&] { jobs_.Recover(std::move(job), std::move(spec)); });
  }
  // After this no client sees a dead job as running. If the writes failed, they are tried again.
  AwaitWrites(database, name_spaces);
  host_.keeper.RunAndWait([this] { jobs_.RemoveOld(); });
  AwaitWrites(database, {""});
}

void Residents::Interrupt() {
  host_.keeper.RunAndWait([this] {
    jobs_.Interrupt();
    services_.Interrupt();
  });
}

void Residents::Stop() {
  if (std::exchange(stopped_, true)) return;
  Interrupt();
  host_.runtime.Shutdown();
  host_.keeper.Post([this] {
    jobs_.Sync();
    services_.Sync();
  });
  host_.keeper.Stop();
  if (const size_t count = jobs_.CountUnstored(); count > 0) {
    Log(LogLevel::kWarn,
        fmt::format("jobs whose end could not be stored, and which count as unfinished: {}",
                    count));
  }
}

}  // namespace luad::server
