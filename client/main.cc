// luactl, the daemon's command-line client.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/address.h"
#include "client/commands/verbs.h"
#include "client/interrupt.h"

namespace luad::client {
namespace {

constexpr std::string_view kOverview = R"help(Examples:
  luactl eval '6 * 7'
  luactl run --cpu 30s report.lua 2026
  luactl deploy calc calc.lua && luactl call calc add 2 3
  luactl logs -f "$(luactl submit crunch.lua)"
  luactl send orders '{"id": 7}'
  luactl run --help

Output and results go to standard output; logs, errors and progress to standard
error. luactl finds the address and the token of a daemon that you started with
the default data folder. For any other, set LUAD_ADDR and LUAD_TOKEN. It uses
TLS for a daemon on another machine.

Exit status:
  0  success
  1  the script or call failed, or the channel has ended
  2  a mistake on the command line, or in a file that it names
  3  a script's limit, a timeout or a cancellation
  4  the daemon is unreachable or refused the request)help";

// A standard stream that is closed must not lend its number to another descriptor. Opened the wrong
// way round, it still fails when used.
void HoldStandardStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

// Ahead of the shared libraries' initializers, which open descriptors before main.
[[gnu::used, gnu::section(".preinit_array")]] constexpr auto kFirstOfAll = &HoldStandardStreams;

void PrepareProcess() {
  HandleInterrupts();
  std::signal(SIGPIPE, SIG_IGN);
  // luactl reports every failure itself.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

std::string Overview(std::span<const Verb> verbs, std::string_view details) {
  if (verbs.empty()) return std::string(details);
  std::string text = "Commands:\n";
  for (const Verb& verb : verbs) text += fmt::format("  {:<10}{}\n", verb.name, verb.summary);
  return text.append("\n").append(details);
}

void DeclareCommand(CommandLine& line, const std::string& title, std::optional<std::string>& name,
                    std::vector<std::string>& rest) {
  line.Operand("COMMAND", name, "One of those below");
  line.Rest("ARG", rest, fmt::format("See {} COMMAND --help", title));
}

class Luactl {
 public:
  ExitStatus Main(const std::vector<std::string>& words) {
    const auto verbs = AllVerbs();
    CommandLine line("luactl", "Runs Lua scripts on a luad daemon.", Overview(verbs, kOverview));
    std::optional<std::string> name;
    std::vector<std::string> rest;
    bool version = false;
    DeclareCommand(line, "luactl", name, rest);
    line.Flag("--version", version, "Print the version");
    if (const auto done = Parse(line, "luactl", words)) return *done;
    if (version) return Print("luactl " LUAD_VERSION "\n");
    if (!name) {
      console_.Report(line.Help());
      return ExitStatus::kUsage;
    }
    if (*name == "help") {
      if (rest.empty()) return Print(line.Help());
      name = rest.front();
      rest.erase(rest.begin());
      rest.emplace_back("--help");
    }
    return Dispatch("luactl", verbs, *name, rest);
  }

 private:
  ExitStatus Dispatch(const std::string& parent, std::span<const Verb> verbs,
                      const std::string& name, const std::vector<std::string>& words) {
    const auto verb = std::ranges::find(verbs, name, &Verb::name);
    if (verb == verbs.end()) return Misuse(parent, fmt::format("unknown command '{}'", name));

    const std::string title = fmt::format("{} {}", parent, name);
    CommandLine line(title, fmt::format("{}.", verb->summary),
                     Overview(verb->verbs, verb->details));
    const std::unique_ptr<Command> command = verb->make();
    command->Declare(line);
    std::optional<std::string> next;
    std::vector<std::string> rest;
    if (!verb->verbs.empty()) DeclareCommand(line, title, next, rest);
    if (const auto done = Parse(line, title, words)) return *done;
    if (next) return Dispatch(title, verb->verbs, *next, rest);

    const absl::StatusOr<ExitStatus> result = Execute(*command);
    return result.ok() ? *result : Fail(result.status());
  }

  // Adds the flags that work on either side of the verb, and parses. A result ends the program.
  std::optional<ExitStatus> Parse(CommandLine& line, const std::string& title,
                                  const std::vector<std::string>& words) {
    line.Heading("Options of every command");
    line.Text("--addr", "ADDR", hints_.address, "[tls://]HOST:PORT or unix:PATH (LUAD_ADDR)");
    line.Text("--token-file", "FILE", hints_.token_file, "Holds the token, in place of LUAD_TOKEN");
    line.Text("-n,--namespace", "NAME", hints_.name_space,
              "The namespace to act in (LUAD_NAMESPACE)");
    line.Choice("-o,--output", "FORMAT", {"text", "json"}, format_, "text, or json for JSON Lines");
    line.Flag("--raw", raw_, "Let what a script prints control the terminal");
    hints_.transport_flags.Declare(line);
    if (const absl::Status status = line.Parse(words); !status.ok()) {
      return Misuse(title, std::string(status.message()));
    }
    if (line.wants_help()) return Print(line.Help());
    return std::nullopt;
  }

  absl::StatusOr<ExitStatus> Execute(Command& command) {
    absl::StatusOr<TargetHints> hints = WithEnvironment(hints_);
    if (!hints.ok()) return hints.status();
    hints_ = *std::move(hints);
    absl::StatusOr<Target> target = FindTarget(hints_);
    if (!target.ok()) return target.status();
    auto client = Connect(*std::move(target));
    if (!client.ok()) return client.status();
    client_ = *std::move(client);
    const bool json = format_ == "json" || command.wants_json();
    const auto printer = json ? MakeJsonPrinter(console_) : MakeTextPrinter(console_);
    if (raw_) console_.SetOutputStyle(OutputStyle::kRaw);
    absl::StatusOr<ExitStatus> result = command.Execute(
        {target_, *client_, console_, *printer, raw_, [this] { return Reconnect(); }});
    console_.Finish();
    return result;
  }

  absl::StatusOr<std::unique_ptr<Client>> Connect(Target target) {
    target_ = std::move(target);
    if (target_.tls && !tls_) {
      absl::StatusOr<TlsOptions> tls =
          ReadTlsOptions(hints_.transport_flags, hints_.transport_variables);
      if (!tls.ok()) return tls.status();
      if (tls->server_name.empty() && target_.host != HostOf(target_.address)) {
        tls->server_name = target_.host;
      }
      tls_ = *std::move(tls);
    }
    return Client::Create({.address = target_.address,
                           .token = target_.token,
                           .name_space = hints_.name_space.value_or(""),
                           .tls = target_.tls ? tls_ : std::nullopt,
                           .plaintext = !target_.tls});
  }

  std::unique_ptr<Client> Reconnect() {
    std::optional<Target> target = FindTargetAgain(hints_, target_);
    return target ? Connect(*std::move(target)).value_or(nullptr) : nullptr;
  }

  ExitStatus Print(std::string_view text) {
    const absl::Status status = console_.Write(text);
    return status.ok() ? ExitStatus::kSuccess : Fail(status);
  }

  ExitStatus Misuse(const std::string& title, const std::string& mistake) {
    console_.Notice(fmt::format("{}; see '{} --help'", mistake, title));
    return ExitStatus::kUsage;
  }

  ExitStatus Fail(const absl::Status& error) {
    // A closed pipe needs no words.
    if (IsRpcError(error) || !error.message().empty()) console_.Notice(Explain(error));
    return ExitStatusOf(error);
  }

  std::string Explain(const absl::Status& error) {
    std::string message(error.message());
    if (!IsRpcError(error)) return message;
    const std::string& address = target_.address;
    switch (error.code()) {
      case absl::StatusCode::kUnavailable:
        if (IsUnreachable(error)) return ExplainUnreachable(message);
        return fmt::format("the daemon at {} is unavailable: {}", address, message);
      case absl::StatusCode::kUnauthenticated:
        if (target_.token.empty()) {
          return fmt::format("the daemon at {} wants a token, and none was sent: {}", address,
                             target_.token_note);
        }
        return fmt::format("the daemon at {} refused the token: {}\n{}", address, message,
                           target_.token_note);
      default:
        return DescribeRefusal(error.code(), message);
    }
  }

  std::string ExplainUnreachable(const std::string& message) {
    // `client_` may be for where the daemon was before a restart.
    const auto client = Connect(target_);
    if (const std::optional<TlsFault> fault = client.ok() ? (*client)->Diagnose() : std::nullopt) {
      return fmt::format("cannot connect to the daemon at {}: {}", target_.address,
                         Advise(*fault, target_.address));
    }
    return fmt::format("cannot reach a daemon at {}; is luad running there?\n{}", target_.address,
                       message);
  }

  Console console_{stdout, stderr};
  TargetHints hints_;
  std::string format_ = "text";
  bool raw_ = false;
  Target target_;
  std::optional<TlsOptions> tls_;  // Read once, as the files may be pipes.
  std::unique_ptr<Client> client_;
};

}  // namespace
}  // namespace luad::client

int main(int argc, char** argv) {
  luad::client::PrepareProcess();
  luad::client::Luactl luactl;
  // All output is flushed, and shutting gRPC down would only take time.
  std::_Exit(static_cast<int>(luactl.Main({argv + 1, argv + argc})));
}
