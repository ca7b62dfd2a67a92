#include "server/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "common/size.h"
#include "server/access/own_token.h"
#include "server/access/token.h"
#include "server/machine.h"
#include "server/secret.h"
#include "server/settings.h"

namespace luad::server {
namespace {

constexpr const char* kDefaultAddress = "127.0.0.1:7070";
// Far beyond any machine, and far from overflowing where the runtime adds sizes up.
constexpr size_t kHugeBytes = size_t{1} << 50;
constexpr size_t kHugeCount = 1'000'000'000;

absl::Status Invalid(const std::string& message) { return absl::InvalidArgumentError(message); }

std::string Show(size_t bytes) { return FormatBytes(bytes); }
std::string Show(Duration time) { return time == kForever ? "inf" : FormatDuration(time); }

Setting Switch(const char* name, bool& target, const char* help) {
  return {name, "", help, [&target](const std::string& text) {
            target = text == "true" || text == "1";
            if (target || text == "false" || text == "0") return absl::OkStatus();
            return Invalid("expected true, false, 1 or 0");
          }};
}

Setting Time(const char* name, Duration& target, const char* help) {
  return {name, "TIME", fmt::format("{} [{}]", help, Show(target)),
          [&target](const std::string& text) {
            absl::Duration time;
            if (!absl::ParseDuration(text, &time) || time < absl::Nanoseconds(1)) {
              return Invalid("expected a time above zero, such as 500ms, 10s or 1h");
            }
            target = absl::ToChronoNanoseconds(time);
            return absl::OkStatus();
          }};
}

Setting Size(const char* name, size_t& target, const char* help, size_t most = kHugeBytes) {
  return {name, "SIZE", fmt::format("{} [{}]", help, Show(target)),
          [&target, most](const std::string& text) {
            const std::optional<uint64_t> bytes = ParseSize(text);
            if (!bytes)
              return absl::InvalidArgumentError("expected a whole size above zero, such as 64MiB");
            if (*bytes > most) return Invalid("expected at most " + Show(most));
            target = *bytes;
            return absl::OkStatus();
          }};
}

template <typename Int>
Setting Number(const char* name, Int& target, const char* help, Int least, Int most) {
  return {name, "N", fmt::format("{} [{}]", help, target),
          [&target, least, most](const std::string& text) {
            if (absl::SimpleAtoi(text, &target) && target >= least && target <= most) {
              return absl::OkStatus();
            }
            return Invalid(fmt::format("expected a whole number from {} to {}", least, most));
          }};
}

template <typename Int>
Setting Count(const char* name, Int& target, const char* help, Int most = kHugeCount) {
  return Number<Int>(name, target, help, 1, most);
}

Setting CountOrNone(const char* name, size_t& target, const char* help) {
  return Number<size_t>(name, target, help, 0, kHugeCount);
}

template <typename Path>
Setting PathTo(const char* name, const char* value_name, Path& target, const char* help) {
  return {name, value_name, help, [&target](const std::string& text) {
            target = text;
            return absl::OkStatus();
          }};
}

Setting Percent(const char* name, int& target, const char* help) {
  return {name, "PERCENT", fmt::format("{} [{}%]", help, target), [&target](std::string text) {
            if (text.ends_with('%')) text.pop_back();
            if (absl::SimpleAtoi(text, &target) && target >= 1 && target <= 100) {
              return absl::OkStatus();
            }
            return Invalid("expected a whole percentage from 1% to 100%");
          }};
}

SettingGroup DaemonSettings(Config& config) {
  const auto listen = [&config](const std::string& text) {
    const absl::StatusOr<Address> address = Address::Parse(text);
    if (address.ok()) config.listen.push_back(*address);
    return address.status();
  };
  const auto lua_path = [&config](const std::string& text) {
    std::error_code error;
    if (!std::filesystem::is_directory(text, error)) return Invalid("there is no such folder");
    config.runtime.lua_path.emplace_back(text);
    return absl::OkStatus();
  };
  const auto secret = [&config](const std::string& text) {
    const absl::StatusOr<Secret> read = ReadSecret(text);
    if (!read.ok()) return read.status();
    if (config.runtime.secrets.insert({{read->name_space, read->name}, read->value}).second) {
      return absl::OkStatus();
    }
    return Invalid(fmt::format("the secret '{}' is given twice", read->name));
  };
  const auto log_level = [&config](const std::string& text) {
    for (const auto level :
         {LogLevel::kDebug, LogLevel::kInfo, LogLevel::kWarn, LogLevel::kError}) {
      config.log_level = level;
      if (text == LogLevelName(level)) return absl::OkStatus();
    }
    return Invalid("expected debug, info, warn or error");
  };
  const auto log_format = [&config](const std::string& text) {
    config.log_format = text == "json" ? LogFormat::kJson : LogFormat::kText;
    return text == "json" || text == "text" ? absl::OkStatus() : Invalid("expected text or json");
  };
  return {
      "Daemon",
      {
          {"listen", "ADDR", fmt::format("IP:PORT or unix:PATH; repeatable [{}]", kDefaultAddress),
           listen, true},
          PathTo("data-dir", "DIR", config.data_dir,
                 "Private folder [$XDG_STATE_HOME/luad or ~/.local/state/luad]"),
          Count("threads", config.runtime.threads, "Threads that run scripts", 1024),
          {"lua-path", "DIR", "Modules that every script may require; repeatable", lua_path, true},
          {.name = "secret",
           .value_name = "[NAMESPACE/]NAME=FILE",
           .help = "What script.secret(NAME) gives; repeatable",
           .apply = secret,
           .repeatable = true,
           .secret = true},
          {"log-level", "LEVEL", "debug, info, warn or error [info]", log_level},
          {"log-format", "FORMAT", "text, or json for JSON Lines [text]", log_format},
      }};
}

SettingGroup AccessSettings(Config& config) {
  TlsFiles& tls = config.tls;
  return {"Access",
          {
              PathTo("tls-cert", "FILE", tls.certificate,
                     "Certificate chain for TCP addresses, in PEM"),
              PathTo("tls-key", "FILE", tls.key, "Its private key, in PEM"),
              PathTo("tls-client-ca", "FILE", tls.client_authorities,
                     "Demand client certificates from these authorities"),
              Switch("plaintext", config.plaintext, "Allow a non-loopback address without TLS"),
              Switch("no-auth", config.no_auth, "Ask for no token; loopback and unix sockets only"),
              Count("max-tokens", config.keep.tokens, "Stored tokens"),
              Count("max-tokens-per-namespace", config.keep.tokens_per_namespace,
                    "The same in one namespace"),
          }};
}

SettingGroup ScriptSettings(RpcLimits& limits) {
  return {
      "Limits of one script (a request may ask for up to the --max)",
      {
          Time("default-cpu", limits.defaults.cpu, "Time spent computing"),
          Time("max-cpu", limits.ceilings.cpu, "Its ceiling"),
          Size("default-memory", limits.defaults.memory_bytes, "Live data"),
          Size("max-memory", limits.ceilings.memory_bytes, "Its ceiling"),
          Time("default-timeout", limits.defaults.timeout, "Time on the clock"),
          Time("default-eval-timeout", limits.default_eval_timeout, "The same in Eval and Check"),
          Time("max-timeout", limits.ceilings.timeout, "Their ceiling"),
          Time("default-job-cpu", limits.default_job_cpu, "Time that a job spends computing"),
          Size("default-job-memory", limits.default_job_memory_bytes, "A job's live data"),
          Time("default-call-cpu", limits.default_call_cpu, "Time that a call spends computing"),
          Time("default-load-timeout", limits.default_load_timeout, "Time for loading a service"),
      }};
}

SettingGroup SharedSettings(RuntimeLimits& runtime, RpcLimits& rpc) {
  return {"Limits of the daemon",
          {
              Percent("namespace-share", runtime.namespace_share.percent,
                      "What one namespace may take of what others leave"),
              Size("total-memory", runtime.memory_bytes, "Memory of all scripts"),
              Count("max-scripts", runtime.scripts, "Scripts at once"),
              Count("max-workers", runtime.workers, "Workers at once"),
              Count("max-workers-per-script", runtime.workers_per_script, "The same in one script"),
              Size("max-source", runtime.source_bytes, "A script's source with its modules"),
              Size("max-value", runtime.value.bytes, "One value"),
              Count("max-value-depth", runtime.value.depth, "Levels of nesting in a value", 200),
              Size("max-message", rpc.message_bytes, "One RPC message", kGiB),
              Size("max-output", rpc.output_bytes, "Output that Eval and Deploy keep"),
              Count("max-parked-waits", runtime.parked_waits,
                    "Tasks waiting inside a C call or coroutine"),
              Count("max-parked-waits-per-script", runtime.parked_waits_per_script,
                    "The same in one script"),
              Count("max-channels", runtime.named_channels, "Named channels"),
              Size("channel-memory", runtime.named_channel_bytes,
                   "Values queued in all named channels"),
              Size("eval-cache", runtime.eval_cache_bytes, "Sources that script.eval has compiled"),
          }};
}

SettingGroup LoadSettings(LoadLimits& load) {
  return {"Clients",
          {
              Count("max-connections", load.connections,
                    "Connections; the default is lowered to fit ulimit -Hn"),
              Time("handshake-timeout", load.handshake_timeout, "For a new connection"),
              Time("idle-timeout", load.idle_timeout, "For a TCP connection without an RPC"),
              Count("max-rpcs", load.rpcs, "Open RPCs"),
              Size("rpc-memory", load.rpc_bytes, "Their requests and unsent replies"),
          }};
}

SettingGroup KeepSettings(KeepLimits& keep, RuntimeLimits& runtime) {
  return {"Jobs and services",
          {
              Size("keep-output", keep.output_bytes, "The last output that each keeps"),
              Count("keep-jobs", keep.jobs, "Finished jobs that are kept"),
              Time("keep-jobs-for", keep.jobs_time, "For how long they are"),
              Size("keep-jobs-size", keep.jobs_bytes, "Their results and output together"),
              Count("max-services", keep.services, "Deployed services"),
              Count("max-calls", runtime.running_calls, "Calls running in one copy of a service"),
              Size("call-memory", runtime.queued_call_bytes, "Calls that wait to start there"),
          }};
}

SettingGroup StoreSettings(storage::StoreLimits& store) {
  return {"The store",
          {
              Size("max-store", store.namespace_bytes, "Keys and values of one namespace"),
              Size("total-store", store.total_bytes, "The same of all namespaces"),
              Size("max-store-key", store.key_bytes, "One key"),
              Size("store-cache", store.cache_bytes, "Values kept in memory"),
              Size("store-queue", store.queued_bytes, "Writes that wait for the disk"),
          }};
}

SettingGroup HttpSettings(HttpOptions& http) {
  const auto allow = [&http](const std::string& text) {
    const absl::StatusOr<HttpRule> rule = ParseHttpRule(text);
    if (!rule.ok()) return rule.status();
    http.allow.push_back(*rule);
    return CheckNamespace(rule->name_space);
  };
  HttpLimits& limits = http.limits;
  return {
      "HTTP requests of scripts (default counts are lowered to fit half of ulimit -Hn)",
      {
          {"allow-http", "[NAMESPACE=]HOST[:PORT]", "A host that they may reach; repeatable", allow,
           true},
          PathTo("http-ca", "FILE", http.ca_file,
                 "Authorities to trust besides the system's, in PEM"),
          Time("http-timeout", limits.timeout, "For a request that gives none"),
          Count("max-http-requests", limits.requests, "Requests at once"),
          Count("max-http-requests-per-script", limits.requests_per_script,
                "The same in one script"),
          Size("max-http-body", limits.body_bytes, "The body of a request or a response"),
          Size("max-http-headers", limits.header_bytes, "Its headers"),
          CountOrNone("max-http-redirects", limits.redirects, "Redirects that a request follows"),
          CountOrNone("keep-http-connections", limits.kept_connections,
                      "Idle connections kept open"),
          Time("keep-http-connections-for", limits.keep_alive, "For how long they are"),
      }};
}

// A default that the operator left alone follows its ceiling down.
template <typename T>
absl::Status FitDefault(const std::set<std::string>& given, const std::string& name, T& value,
                        std::string_view ceiling_name, T ceiling) {
  if (value > ceiling && given.contains(name)) {
    return Invalid(fmt::format("--{} ({}) is above --{} ({})", name, Show(value), ceiling_name,
                               Show(ceiling)));
  }
  value = std::min(value, ceiling);
  return absl::OkStatus();
}

absl::Status SettleLimits(const std::set<std::string>& given, Config& config) {
  RpcLimits& rpc = config.limits;
  ScriptLimits& defaults = rpc.defaults;
  ScriptLimits& ceilings = rpc.ceilings;
  config.store.namespace_share = config.runtime.limits.namespace_share;
  config.load.namespace_share = config.runtime.limits.namespace_share;
  config.http.limits.namespace_share = config.runtime.limits.namespace_share;
  if (!given.contains("max-memory")) ceilings.memory_bytes = config.runtime.limits.memory_bytes;
  if (!given.contains("default-eval-timeout")) {
    rpc.default_eval_timeout = std::min(rpc.default_eval_timeout, defaults.timeout);
  }
  absl::Status status;
  const auto fit = [&](const char* name, auto& value, const char* ceiling_name, auto ceiling) {
    status.Update(FitDefault(given, name, value, ceiling_name, ceiling));
  };
  fit("default-cpu", defaults.cpu, "max-cpu", ceilings.cpu);
  fit("default-job-cpu", rpc.default_job_cpu, "max-cpu", ceilings.cpu);
  fit("default-call-cpu", rpc.default_call_cpu, "max-cpu", ceilings.cpu);
  fit("default-memory", defaults.memory_bytes, "max-memory", ceilings.memory_bytes);
  fit("default-job-memory", rpc.default_job_memory_bytes, "max-memory", ceilings.memory_bytes);
  fit("default-timeout", defaults.timeout, "max-timeout", ceilings.timeout);
  fit("default-eval-timeout", rpc.default_eval_timeout, "max-timeout", ceilings.timeout);
  fit("default-load-timeout", rpc.default_load_timeout, "max-timeout", ceilings.timeout);

  // A namespace that is alone can then always send the largest request.
  if (!given.contains("rpc-memory")) {
    config.load.rpc_bytes = std::max(config.load.rpc_bytes, 8 * rpc.message_bytes);
  }

  const size_t largest_reply =
      config.runtime.limits.value.bytes + kOutputGrowth * rpc.output_bytes + kReplyOverheadBytes;
  if (largest_reply > rpc.message_bytes) {
    status.Update(Invalid(fmt::format(
        "--max-message ({}) is too small: with this --max-value and --max-output a reply can be {}",
        Show(rpc.message_bytes), Show(largest_reply))));
  }
  return status;
}

// Requests and kept connections take a descriptor each. Half of all are left for clients and files.
absl::Status SettleHttpSockets(const std::set<std::string>& given, size_t open_files,
                               HttpLimits& http) {
  const size_t sockets = open_files / 2;
  const size_t wanted = http.requests + http.kept_connections;
  if (wanted <= sockets) return absl::OkStatus();

  std::vector<std::string> flags;
  const auto least = [&](const char* name, size_t value, size_t otherwise) {
    if (!given.contains(name)) return otherwise;
    flags.push_back(fmt::format("--{} {}", name, value));
    return value;
  };
  const size_t least_requests =
      given.contains("max-http-requests")
          ? least("max-http-requests", http.requests, 1)
          : std::min(least("max-http-requests-per-script", http.requests_per_script, 1),
                     http.requests);
  const size_t least_kept = least("keep-http-connections", http.kept_connections, 0);
  if (least_requests + least_kept > sockets) {
    return Invalid(fmt::format(
        "HTTP needs {} sockets with {}, but may have {}, half of the hard limit of {} open files; "
        "ask for fewer, or raise that limit (ulimit -Hn, or LimitNOFILE under systemd)",
        least_requests + least_kept, flags.empty() ? "any flags" : absl::StrJoin(flags, " and "),
        sockets, open_files));
  }
  // Defaults shrink in proportion, or take what a flag leaves.
  if (!given.contains("max-http-requests")) {
    const size_t share = given.contains("keep-http-connections") ? sockets - least_kept
                                                                 : sockets * http.requests / wanted;
    http.requests = std::max(share, least_requests);
    // One script must still not be able to take them all.
    if (!given.contains("max-http-requests-per-script")) {
      http.requests_per_script = std::min(http.requests_per_script, (http.requests + 1) / 2);
    }
  }
  http.kept_connections = sockets - http.requests;
  return absl::OkStatus();
}

absl::Status SettleConnections(const std::set<std::string>& given, size_t open_files,
                               Config& config) {
  // The database, modules, pollers and name lookups.
  const size_t own_files = std::min<size_t>(128, open_files / 4);
  const HttpLimits& http = config.http.limits;
  const size_t room =
      open_files - std::min(open_files - 1, own_files + http.requests + http.kept_connections);
  size_t& connections = config.load.connections;
  if (connections > room && given.contains("max-connections")) {
    return Invalid(fmt::format(
        "--max-connections ({}) is above the {} that the hard limit of {} open files leaves; ask "
        "for fewer, or raise that limit (ulimit -Hn, or LimitNOFILE under systemd)",
        connections, room, open_files));
  }
  connections = std::min(connections, room);
  return absl::OkStatus();
}

absl::Status CheckTlsFlags(const TlsFiles& tls) {
  if (tls.certificate.empty() != tls.key.empty()) {
    return Invalid("--tls-cert and --tls-key must be given together");
  }
  if (tls.enabled() || tls.client_authorities.empty()) return absl::OkStatus();
  return Invalid("--tls-client-ca needs --tls-cert and --tls-key");
}

absl::Status SettleAddresses(Config& config) {
  if (config.listen.empty()) config.listen.push_back(*Address::Parse(kDefaultAddress));
  std::set<std::string> seen;
  for (const Address& address : config.listen) {
    const std::string text = address.ToString();
    if (address.fixed() && !seen.insert(text).second) return Invalid(text + " is given twice");
    if (address.local()) continue;
    if (config.no_auth) {
      return Invalid(fmt::format("--no-auth is refused: {} is not a loopback address", text));
    }
    if (!config.plaintext && !config.tls.enabled()) {
      return Invalid(fmt::format(
          "{} is not a loopback address, so tokens and scripts would cross the network "
          "unencrypted; set --tls-cert and --tls-key, or pass --plaintext to allow that",
          text));
    }
  }
  return absl::OkStatus();
}

absl::Status SettleDataDir(std::filesystem::path& data_dir) {
  if (!data_dir.empty()) return absl::OkStatus();
  const char* state_home = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  if (state_home != nullptr && *state_home != '\0') {
    data_dir = std::filesystem::path(state_home) / "luad";
  } else if (home != nullptr && *home != '\0') {
    data_dir = std::filesystem::path(home) / ".local/state/luad";
  } else {
    return Invalid("neither XDG_STATE_HOME nor HOME is set; pass --data-dir");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Config> LoadConfig(int argc, const char* const* argv) {
  Config config;
  const Machine machine = MeasureMachine();
  config.runtime.threads = machine.cores;
  config.runtime.limits.memory_bytes = machine.memory_bytes / 2;
  config.limits.ceilings.memory_bytes = config.runtime.limits.memory_bytes;

  const absl::StatusOr<SettingsResult> read =
      ApplySettings({DaemonSettings(config), AccessSettings(config), ScriptSettings(config.limits),
                     SharedSettings(config.runtime.limits, config.limits),
                     LoadSettings(config.load), KeepSettings(config.keep, config.runtime.limits),
                     StoreSettings(config.store), HttpSettings(config.http)},
                    argc, argv);
  if (!read.ok()) return read.status();
  config.text_to_print = read->text_to_print;
  if (!config.text_to_print.empty()) return config;

  // It has no flag, because every user of the machine can read a command line.
  if (const char* text = std::getenv("LUAD_TOKEN")) {
    const absl::StatusOr<std::string> token = ParseToken(text, "LUAD_TOKEN");
    if (!token.ok()) return token.status();
    config.token = *token;
  }
  absl::Status status = SettleLimits(read->given, config);
  status.Update(SettleHttpSockets(read->given, machine.open_files, config.http.limits));
  status.Update(SettleConnections(read->given, machine.open_files, config));
  status.Update(CheckTlsFlags(config.tls));
  status.Update(SettleAddresses(config));
  status.Update(SettleDataDir(config.data_dir));
  if (!status.ok()) return status;
  return config;
}

}  // namespace luad::server
