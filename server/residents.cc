#include "server/residents.h"

#include <utility>

namespace luad::server {

Residents::Residents(Keeper& keeper, Runtime& runtime, const Config& config)
    : jobs_(keeper, runtime, config.keep, config.runtime.limits.scripts),
      services_(keeper, runtime, config.keep, config.limits.output_bytes),
      directory_(keeper, runtime, jobs_, services_),
      host_{runtime,   config.limits, config.runtime.limits.value, keeper, jobs_,
            services_, directory_} {}

absl::Status Residents::Recover(storage::Database& database) {
  std::vector<tables::StoredService> services;
  std::vector<tables::UnfinishedJob> jobs;
  const absl::Status read = database.ReadAndWait([&](storage::Connection& db) {
    services = tables::ReadServices(db);
    jobs = tables::ReadUnfinishedJobs(db);
    return absl::OkStatus();
  });
  if (!read.ok()) return Explain("cannot read the stored jobs and services", read);
  host_.keeper.RunAndWait([&] {
    // Services first, so that a job's call waits for one instead of missing it.
    services_.Recover(std::move(services), host_.limits.ceilings);
    jobs_.Recover(std::move(jobs), host_.limits.ceilings);
  });
  // Writes are done in order, so after this no client sees a dead job as running. If they failed,
  // they are tried again.
  database.WriteAndWait([](storage::Connection&) { return absl::OkStatus(); }).IgnoreError();
  return absl::OkStatus();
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
}

}  // namespace luad::server
