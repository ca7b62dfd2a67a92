#pragma once

#include <vector>

#include "server/access/tokens.h"
#include "server/config.h"
#include "server/directory.h"
#include "server/handlers/routes.h"

namespace luad::server {

// The jobs, services and tokens of a daemon, from its start to its end. It is for the main thread.
class Residents {
 public:
  Residents(Keeper& keeper, Runtime& runtime, Gate& gate, const Config& config);
  ~Residents() { Stop(); }

  [[nodiscard]] const Host& host() const { return host_; }

  // Reads what an earlier daemon stored, and runs none of it.
  absl::Status Read(storage::Database& database);
  // Starts what was read. It does not wait for services to load.
  void Recover(storage::Database& database, RpcServer& server);

  // The first step of a shutdown: jobs are stopped, and nothing starts or restarts any more.
  void Interrupt();
  // Shuts the runtime down, stores what is left, and stops the keeper.
  void Stop();

 private:
  Jobs jobs_;
  Services services_;
  Directory directory_;
  Tokens tokens_;
  Host host_;
  const RuntimeLimits runtime_limits_;
  std::vector<Token> stored_tokens_;
  std::vector<tables::StoredService> stored_services_;
  std::vector<tables::UnfinishedJob> unfinished_jobs_;
  bool stopped_ = false;
};

}  // namespace luad::server
