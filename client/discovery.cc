#include "client/discovery.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/address.h"
#include "client/input.h"

namespace luad::client {
namespace {

namespace fs = std::filesystem;

fs::path PathVariable(const char* name) { return Variable(name).value_or(""); }

fs::path DefaultDataDir() {
  if (fs::path folder = PathVariable("LUAD_DATA_DIR"); !folder.empty()) return folder;
  const fs::path state = StateHome();
  return state.empty() ? state : state / "luad";
}

bool DaemonHoldsLock(const fs::path& data_dir) {
  const int lock = open((data_dir / "lock").c_str(), O_RDONLY | O_CLOEXEC);
  if (lock < 0) return false;
  // Shared, so that clients which probe at once do not take each other for a daemon.
  const bool held = flock(lock, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(lock);
  return held;
}

// Where the folder's daemon listens; nowhere if none runs.
std::vector<std::string> LiveAddresses(const fs::path& data_dir) {
  if (data_dir.empty() || !DaemonHoldsLock(data_dir)) return {};
  const std::string lines = ReadInput(data_dir / "addresses").value_or("");
  return absl::StrSplit(lines, '\n', absl::SkipEmpty());
}

// The live address that `address` stands for. Dialling that very one matters: "localhost" alone may
// lead to [::1] first, where somebody else can have the same port.
std::optional<std::string> Match(const std::string& address, const std::vector<std::string>& live) {
  const std::string place(PlaceOf(address));
  std::vector<std::string> spellings = {place};
  if (place.starts_with("localhost:")) {
    const std::string port = place.substr(place.find(':'));
    spellings.insert(spellings.end(), {"127.0.0.1" + port, "[::1]" + port});
  }
  const auto match = std::ranges::find_first_of(live, spellings, {}, PlaceOf);
  return match == live.end() ? std::nullopt : std::optional(*match);
}

absl::StatusOr<Target> WithToken(std::string address, const absl::StatusOr<std::string>& text,
                                 const std::string& origin) {
  if (!text.ok()) return text.status();
  std::string token(absl::StripAsciiWhitespace(*text));
  if (token.empty()) return absl::InvalidArgumentError(fmt::format("{} is empty", origin));
  return Target{std::move(address), std::move(token), fmt::format("it came from {}", origin)};
}

Target WithoutToken(std::string address, std::string_view reason) {
  return {std::move(address), "", fmt::format("{}; set LUAD_TOKEN or --token-file", reason)};
}

// A daemon with several addresses is easiest to reach at one that needs no certificates.
std::string DefaultAddress(const TargetHints& hints, const std::vector<std::string>& live) {
  if (live.empty()) return std::string(kDefaultAddress);
  const auto fitting = std::ranges::find(live, hints.transport_flags.wants_tls(), IsTlsAddress);
  return fitting != live.end() ? *fitting : live.front();
}

absl::StatusOr<Target> ChooseToken(const TargetHints& hints, const std::string& address,
                                   const std::vector<std::string>& live) {
  if (hints.token_file) {
    return WithToken(address, ReadText(*hints.token_file), InputName(*hints.token_file));
  }
  if (hints.token) return WithToken(address, *hints.token, "LUAD_TOKEN");

  const std::string folder = hints.data_dir.string();
  if (folder.empty()) return WithoutToken(address, "HOME is not set");
  if (live.empty()) {
    return WithoutToken(address, fmt::format("no daemon is running on the folder {}", folder));
  }
  const std::optional<std::string> match = Match(address, live);
  if (!match) {
    return WithoutToken(address, fmt::format("the token in {} is for the daemon at {} alone",
                                             folder, live.front()));
  }
  const std::string file = hints.data_dir / "token";
  std::error_code error;
  if (!fs::exists(file, error)) return WithoutToken(*match, fmt::format("{} is missing", file));
  return WithToken(*match, ReadText(file), file);
}

}  // namespace

fs::path StateHome() {
  if (fs::path state = PathVariable("XDG_STATE_HOME"); !state.empty()) return state;
  const fs::path home = PathVariable("HOME");
  return home.empty() ? home : home / ".local/state";
}

absl::StatusOr<TargetHints> WithEnvironment(TargetHints flags) {
  if (!flags.address) flags.address = Variable("LUAD_ADDR");
  flags.token = Variable("LUAD_TOKEN");
  flags.data_dir = DefaultDataDir();
  if (!flags.name_space) flags.name_space = Variable("LUAD_NAMESPACE");
  // A shell variable that was never set must not lead into another namespace.
  if (flags.name_space == "") {
    return absl::InvalidArgumentError("--namespace or LUAD_NAMESPACE is empty");
  }
  absl::StatusOr<TransportHints> variables = TransportVariables();
  if (!variables.ok()) return variables.status();
  flags.transport_variables = *std::move(variables);
  return flags;
}

absl::StatusOr<Target> FindTarget(const TargetHints& hints) {
  const std::vector<std::string> live = LiveAddresses(hints.data_dir);
  const absl::StatusOr<std::string> address =
      NormalizeAddress(hints.address.value_or(DefaultAddress(hints, live)));
  if (!address.ok()) return address.status();
  absl::StatusOr<Target> target = ChooseToken(hints, *address, live);
  if (!target.ok()) return target;

  const std::optional<std::string> recorded = Match(*address, live);
  const bool all_given = hints.address && (hints.token || hints.token_file);
  target->from_data_dir = !all_given && recorded;
  target->host = HostOf(*address);
  if (IsTlsAddress(*address) || (recorded && IsTlsAddress(*recorded))) {
    target->address = fmt::format("{}{}", kTlsScheme, PlaceOf(target->address));
  }
  const absl::StatusOr<bool> tls = ChooseTls(hints.transport_flags, hints.transport_variables,
                                             target->address, /*known_plain=*/recorded.has_value());
  if (!tls.ok()) return tls.status();
  target->tls = *tls;
  return target;
}

std::optional<Target> FindTargetAgain(TargetHints hints, const Target& before) {
  if (!before.from_data_dir) return before;
  // The file may have been a pipe.
  if (std::exchange(hints.token_file, std::nullopt)) hints.token = before.token;
  absl::StatusOr<Target> target = FindTarget(hints);
  if (!target.ok() || !target->from_data_dir) return std::nullopt;
  return *std::move(target);
}

}  // namespace luad::client
