#include "server/residents.h"

#include <fmt/core.h>

#include <utility>

#include "server/log.h"

namespace luad::server {

Residents::Residents(Keeper& keeper, Runtime& runtime, Gate& gate, const Config& config)
    : jobs_(keeper, runtime, config.keep, config.runtime.limits),
      services_(keeper, runtime, config.keep, config.limits.output_bytes),
      directory_(keeper, runtime, jobs_, services_),
      tokens_(keeper, gate, config.keep),
      host_{runtime,    config.limits, config.runtime.limits, keeper, jobs_, services_,
            directory_, tokens_} {}

absl::Status Residents::Read(storage::Database& database) {
  const absl::Status read = database.ReadAndWait([this](storage::Connection& db) {
    stored_tokens_ = tables::ReadTokens(db);
    stored_services_ = tables::ReadServices(db);
    unfinished_jobs_ = tables::ReadUnfinishedJobs(db);
    return absl::OkStatus();
  });
  return read.ok() ? read : Explain("cannot read the stored jobs, services and tokens", read);
}

void Residents::Recover(storage::Database& database, RpcServer& server) {
  host_.keeper.RunAndWait([&] {
    tokens_.Recover(std::move(stored_tokens_), server);
    // Services first, so that a job's call waits for one instead of missing it.
    services_.Recover(std::move(stored_services_), host_.limits.ceilings);
    jobs_.Recover(std::move(unfinished_jobs_), host_.limits.ceilings);
  });
  // Writes are done in order, so after this no client sees a dead job as running. If they failed,
  // they are tried again.
  database.WriteAndWait([](storage::Connection&) { return absl::OkStatus(); }).IgnoreError();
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
