// luactl, the daemon's command-line client.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "client/commands/verbs.h"
#include "client/interrupt.h"

namespace luad::client {
namespace {

constexpr std::string_view kOverview = R"help(
Examples:
  luactl eval '6 * 7'
  luactl run --cpu 30s report.lua 2026
  luactl deploy calc calc.lua && luactl call calc add 2 3
  luactl logs -f "$(luactl submit crunch.lua)"
  luactl send orders '{"id": 7}'
  luactl run --help

Output and results go to standard output; logs, errors and progress to standard
error. luactl finds the address and the token of a daemon that you started with
the default data folder. For any other, set LUAD_ADDR and LUAD_TOKEN.

Exit status:
  0  success
  1  the script or call failed, or the channel has ended
  2  a mistake on the command line, or in a file that it names
  3  a limit, a timeout or a cancellation
  4  the daemon is unreachable or refused the request)help";

void PrepareProcess() {
  HandleInterrupts();
  std::signal(SIGPIPE, SIG_IGN);
  // A standard stream that is closed must not lend its number to a socket. Opened the wrong way
  // round, it still fails when used.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
  // luactl reports every failure itself.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

std::string Overview() {
  std::string text = "Commands:\n";
  for (const Verb& verb : AllVerbs()) text += fmt::format("  {:<10}{}\n", verb.name, verb.summary);
  return text.append(kOverview);
}

class Luactl {
 public:
  ExitStatus Main(const std::vector<std::string>& words) {
    CommandLine line("luactl", "Runs Lua scripts on a luad daemon.", Overview());
    std::optional<std::string> name;
    std::vector<std::string> rest;
    bool version = false;
    line.Operand("COMMAND", name, "One of those below");
    line.Rest("ARG", rest, "See luactl COMMAND --help");
    line.Flag("--version", version, "Print the version");
    if (const auto done = Parse(line, "luactl", words)) return *done;
    if (version) return Print("luactl " LUAD_VERSION "\n");
    if (!name) {
      console_.Report(line.Help());
      return ExitStatus::kUsage;
    }
    if (*name == "help") {
      return rest.empty() ? Print(line.Help()) : Dispatch(rest.front(), {"--help"});
    }
    return Dispatch(*name, rest);
  }

 private:
  ExitStatus Dispatch(const std::string& name, const std::vector<std::string>& words) {
    const auto verbs = AllVerbs();
    const auto verb = std::ranges::find(verbs, name, &Verb::name);
    if (verb == verbs.end()) return Misuse("luactl", fmt::format("unknown command '{}'", name));

    const std::string title = "luactl " + name;
    CommandLine line(title, fmt::format("{}.", verb->summary), std::string(verb->details));
    const std::unique_ptr<Command> command = verb->make();
    command->Declare(line);
    if (const auto done = Parse(line, title, words)) return *done;

    const absl::StatusOr<ExitStatus> result = Execute(*command);
    return result.ok() ? *result : Fail(result.status());
  }

  // Adds the flags that work on either side of the verb, and parses. A result ends the program.
  std::optional<ExitStatus> Parse(CommandLine& line, const std::string& title,
                                  const std::vector<std::string>& words) {
    line.Heading("Options of every command");
    line.Text("--addr", "ADDR", hints_.address, "HOST:PORT or unix:PATH, in place of LUAD_ADDR");
    line.Text("--token-file", "FILE", hints_.token_file, "Holds the token, in place of LUAD_TOKEN");
    line.Choice("-o,--output", {"text", "json"}, format_, "text, or json for JSON Lines");
    if (const absl::Status status = line.Parse(words); !status.ok()) {
      return Misuse(title, std::string(status.message()));
    }
    if (line.wants_help()) return Print(line.Help());
    return std::nullopt;
  }

  absl::StatusOr<ExitStatus> Execute(Command& command) {
    absl::StatusOr<Target> target = FindTarget(WithEnvironment(hints_));
    if (!target.ok()) return target.status();
    target_ = *std::move(target);
    auto client = Client::Create({.address = target_.address, .token = target_.token});
    if (!client.ok()) return client.status();
    client_ = *std::move(client);
    const auto printer = format_ == "json" ? MakeJsonPrinter(console_) : MakeTextPrinter(console_);
    absl::StatusOr<ExitStatus> result =
        command.Execute({target_, *client_, console_, *printer, [this] { return Reconnect(); }});
    console_.EndProgress();
    return result;
  }

  std::unique_ptr<Client> Reconnect() {
    std::optional<Target> target = FindTargetAgain(WithEnvironment(hints_), target_);
    if (!target) return nullptr;
    target_ = *std::move(target);
    return Client::Create({.address = target_.address, .token = target_.token}).value_or(nullptr);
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

  [[nodiscard]] std::string Explain(const absl::Status& error) const {
    std::string message(error.message());
    if (!IsRpcError(error)) return message;
    switch (error.code()) {
      case absl::StatusCode::kUnavailable:
        // A daemon that stops says so itself, and gRPC gives the same code when there is none.
        if (message.starts_with("the daemon is shutting down")) return message;
        return fmt::format("cannot reach a daemon at {}; is luad running there?\n{}",
                           target_.address, message);
      case absl::StatusCode::kUnauthenticated:
        return fmt::format(
            "the daemon at {} {}: {}", target_.address,
            target_.token.empty() ? "wants a token, and none was sent" : "refused the token",
            target_.token_note);
      default:
        return message.empty() ? absl::StatusCodeToString(error.code()) : message;
    }
  }

  Console console_{stdout, stderr};
  TargetHints hints_;
  std::string format_ = "text";
  Target target_;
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
