// The daemon: starts its parts in order, waits for a signal, and stops them.

#include <fmt/core.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>

#include "server/access/own_token.h"
#include "server/access/tls_watch.h"
#include "server/allocator.h"
#include "server/config.h"
#include "server/data_dir.h"
#include "server/handlers/routes.h"
#include "server/janitor.h"
#include "server/log.h"
#include "server/residents.h"
#include "server/rpc/server.h"

namespace luad::server {
namespace {

constexpr int kUsageStatus = 2;
// Tells luactl where it may send the data folder's token.
constexpr std::string_view kAddressesFile = "addresses";

// Must come before any thread starts, so that each inherits the mask.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Each client takes a descriptor, and the usual soft limit is 1,024.
void RaiseFileLimit() {
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// Nothing under --no-auth.
absl::StatusOr<std::optional<std::string>> OwnToken(const Config& config, const DataDir& data_dir) {
  if (config.no_auth) return std::nullopt;
  if (config.token) return config.token;
  const absl::StatusOr<std::string> stored = LoadOrCreateToken(data_dir);
  if (!stored.ok()) return stored.status();
  return std::optional(*stored);
}

absl::StatusOr<std::unique_ptr<Runtime>> CreateRuntime(
    const Config& config, const std::shared_ptr<storage::Database>& database, Janitor& janitor) {
  RuntimeOptions options = config.runtime;
  options.release_memory = [&janitor](bool scripts_ran) {
    ReleaseMemory();
    if (scripts_ran) janitor.Touch();
  };
  auto http = HttpClient::Create(config.http);
  if (!http.ok()) return http.status();
  options.http = *std::move(http);
  auto store = storage::OpenStore(database, config.store);
  if (!store.ok()) return store.status();
  options.store = *std::move(store);
  return Runtime::Create(std::move(options));
}

void Announce(const Config& config, const std::vector<Address>& addresses,
              const DataDir& data_dir) {
  std::string lines;
  for (const Address& address : addresses) {
    if (config.tls.enabled() && !address.is_unix()) lines += "tls://";
    lines += address.ToDial() + "\n";
  }
  if (absl::Status written = data_dir.Write(kAddressesFile, lines); !written.ok()) {
    Log(LogLevel::kWarn, fmt::format("{}; luactl will need LUAD_ADDR and LUAD_TOKEN",
                                     std::string(written.message())));
  }
  for (const Address& address : addresses) {
    Log(LogLevel::kInfo, "listening on " + address.ToString());
  }
}

void Stop(RpcServer& server, Residents& residents) {
  std::atomic<const char*> stage = "scripts were still stopping";
  const std::future<void> stopped = std::async(std::launch::async, [&] {
    residents.Interrupt();
    server.BeginShutdown();
    residents.host().runtime.Shutdown();
    stage = "the last output and results of jobs and services were still being stored";
    residents.Stop();
    stage = "connections were still open";
    server.Stop(kClientGrace);
  });
  if (stopped.wait_for(kShutdownGrace) == std::future_status::timeout) {
    Log(LogLevel::kWarn, fmt::format("the grace period is over; exiting while {}", stage.load()));
    std::_Exit(EXIT_SUCCESS);
  }
}

absl::Status Serve(const Config& config) {
  const sigset_t stop_signals = BlockStopSignals();
  // A closed standard error must not end the daemon.
  (void)std::signal(SIGPIPE, SIG_IGN);
  // Nor may a limit on the size of files. The write fails, as on a full disk.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  RaiseFileLimit();

  const absl::StatusOr<DataDir> data_dir = DataDir::Open(config.data_dir);
  if (!data_dir.ok()) return data_dir.status();
  // A daemon that was killed left its list, which our lock would vouch for.
  data_dir->Remove(kAddressesFile);

  const auto own_token = OwnToken(config, *data_dir);
  if (!own_token.ok()) return own_token.status();
  Gate gate(*own_token);
  const auto tls = TlsWatch::Start(config.tls);
  if (!tls.ok()) return tls.status();
  Janitor janitor;
  const auto database =
      storage::Database::Open(config.data_dir, {.namespace_share = config.store.namespace_share},
                              nullptr, [](std::string_view text) { Log(LogLevel::kWarn, text); });
  if (!database.ok()) return database.status();
  Keeper keeper(**database);
  const auto runtime = CreateRuntime(config, *database, janitor);
  if (!runtime.ok()) return runtime.status();

  Residents residents(keeper, **runtime, gate, config);
  if (absl::Status read = residents.Read(**database); !read.ok()) return read;
  const auto server = RpcServer::Listen({.addresses = config.listen,
                                         .tls = (*tls)->copies(),
                                         .routes = AllRoutes(&residents.host()),
                                         .gate = &gate,
                                         .message_bytes = config.limits.message_bytes,
                                         .load = config.load,
                                         .after_work = [&janitor] { janitor.Touch(); },
                                         .tidy = ReleaseMemory});
  if (!server.ok()) return server.status();

  // Nothing may fail from here on, or each attempt to start would run the stored scripts.
  residents.Recover(**database, **server);
  (*server)->Start();
  janitor.Start([&] {
    (*server)->Tidy();
    keeper.Tidy();
    (*runtime)->ReleaseMemory();
  });

  Log(LogLevel::kInfo,
      fmt::format("luad " LUAD_VERSION ": --threads {}, {} for scripts, data in {}",
                  config.runtime.threads, FormatBytes(config.runtime.limits.memory_bytes),
                  config.data_dir.string()));
  if (config.no_auth) Log(LogLevel::kWarn, "--no-auth: any user of this machine can run scripts");
  if (config.tls.enabled()) {
    Log(LogLevel::kInfo, config.tls.client_authorities.empty()
                             ? "TCP addresses use TLS"
                             : "TCP addresses use TLS, and clients there need a certificate");
  }
  Announce(config, (*server)->addresses(), *data_dir);
  // Only now, because programs wait for the lines above whatever the level.
  SetLogLevel(config.log_level);

  int signal = 0;
  sigwait(&stop_signals, &signal);
  Log(LogLevel::kInfo, signal == SIGINT ? "stopping on SIGINT" : "stopping on SIGTERM");
  data_dir->Remove(kAddressesFile);
  janitor.Stop();
  Stop(**server, residents);
  return absl::OkStatus();
}

int Main(int argc, const char* const* argv) {
  const absl::StatusOr<Config> config = LoadConfig(argc, argv);
  if (!config.ok()) {
    fmt::print(stderr, "luad: {}\nSee luad --help.\n", std::string(config.status().message()));
    return kUsageStatus;
  }
  if (!config->text_to_print.empty()) {
    fmt::print("{}", config->text_to_print);
    return EXIT_SUCCESS;
  }
  SetLogFormat(config->log_format);
  const absl::Status status = Serve(*config);
  if (!status.ok()) Log(LogLevel::kError, std::string(status.message()));
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace luad::server

int main(int argc, char** argv) { return luad::server::Main(argc, argv); }
