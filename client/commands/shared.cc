#include "client/commands/shared.h"

#include <fmt/core.h>

#include <filesystem>
#include <thread>
#include <tuple>
#include <utility>

#include "client/input.h"
#include "client/interrupt.h"
#include "client/modules.h"
#include "client/text.h"
#include "client/value_parser.h"

namespace luad::client {
namespace {

absl::StatusOr<std::vector<ModuleFile>> ReadModules(const std::vector<std::string>& flags) {
  std::vector<ModuleFile> modules;
  for (const std::string& flag : flags) {
    const size_t equals = flag.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return absl::InvalidArgumentError(fmt::format("--module: '{}' is not NAME=FILE", flag));
    }
    std::string name = flag.substr(0, equals);
    if (auto status = CheckName("module", name); !status.ok()) return status;
    std::string path = flag.substr(equals + 1);
    absl::StatusOr<std::string> source = ReadInput(path);
    if (!source.ok()) return source.status();
    modules.push_back({std::move(name), std::move(path), *std::move(source)});
  }
  return modules;
}

v1::ScriptRequest MakeRequest(const std::string& name, std::string source,
                              std::vector<ModuleFile> modules) {
  v1::ScriptRequest request;
  request.set_name(ToUtf8(name));
  request.set_source_bytes(std::move(source));
  request.set_packed(true);
  for (ModuleFile& file : modules) {
    v1::Module& module = *request.add_modules();
    module.set_name(std::move(file.name));
    module.set_file(ToUtf8(file.path));
    module.set_source_bytes(std::move(file.source));
  }
  return request;
}

// Turns the first Ctrl-C into a Cancel, which leaves the script's stream open for what its <close>
// handlers print.
class CancelOnInterrupt {
 public:
  CancelOnInterrupt(const Client& client, const std::string& id)
      : thread_([this, &client, id] { Await(client, id); }) {}
  CancelOnInterrupt(const CancelOnInterrupt&) = delete;
  CancelOnInterrupt& operator=(const CancelOnInterrupt&) = delete;
  ~CancelOnInterrupt() { ended_.Ring(); }

 private:
  void Await(const Client& client, const std::string& id) const {
    const int interrupt = interrupts_.bell().descriptor();
    if (AwaitReadable(ended_.descriptor(), interrupt) != interrupt) return;
    LeaveUnlessStopped();
    v1::CancelRequest request;
    request.set_id(id);
    std::ignore = client.Cancel(request);  // The script's own stream tells how it ended.
  }

  InterruptCatcher interrupts_{std::chrono::seconds(0)};
  const Bell ended_;
  const std::jthread thread_;
};

}  // namespace

void SourceOptions::Declare(CommandLine& line) {
  line.Repeated("--module", "NAME=FILE", modules_,
                "Send FILE along as the module NAME; repeatable");
}

absl::StatusOr<v1::ScriptRequest> SourceOptions::FromFile(const std::string& path,
                                                          Console& console) const {
  absl::StatusOr<std::string> source = ReadInput(path);
  if (!source.ok()) return source.status();
  if (path == "-") return FromText("stdin", *std::move(source));

  auto given = ReadModules(modules_);
  if (!given.ok()) return given.status();
  auto found = FindModules(*source, std::filesystem::path(path).parent_path(), *std::move(given));
  if (!found.ok()) return found.status();
  for (const std::string& file : found->outside) {
    console.Notice(
        fmt::format("{} links out of the script's folder; to send it, use --module", file));
  }
  return MakeRequest(path, *std::move(source), std::move(found->modules));
}

absl::StatusOr<v1::ScriptRequest> SourceOptions::FromText(const std::string& name,
                                                          std::string source) const {
  auto modules = ReadModules(modules_);
  if (!modules.ok()) return modules.status();
  return MakeRequest(name, std::move(source), *std::move(modules));
}

void LimitOptions::Declare(CommandLine& line, const Scope& scope) {
  line.Duration("--cpu", cpu_,
                fmt::format("Computing time for {}, such as 500ms or 1m", scope.cpu));
  line.Size("--memory", memory_bytes_, "Limit on live data, such as 64MiB");
  line.Duration("--timeout", timeout_, fmt::format("Time on the clock for {}", scope.timeout));
  line.Flag("--isolated", isolated_, "Run in a VM of its own, and not in the daemon's main VM");
}

void LimitOptions::AddTo(v1::ScriptRequest& request) const {
  *request.mutable_limits() = MakeLimits(cpu_, memory_bytes_, timeout_);
  request.set_isolated(isolated_);
}

void RunOptions::Declare(CommandLine& line, const LimitOptions::Scope& scope) {
  line_ = &line;
  limits_.Declare(line, scope);
  line.Flag("--json", json_, "Read each ARG as JSON, @FILE, @- or a bare word");
  line.Rest("ARG", args_, "Strings that the script finds in ... and arg");
}

absl::Status RunOptions::AddTo(v1::ScriptRequest& request) const {
  limits_.AddTo(request);
  absl::StatusOr<std::string> args = PackArguments(args_, json_);
  if (!args.ok()) return args.status();
  request.set_packed_args(*std::move(args));
  return absl::OkStatus();
}

void RunOptions::NoteFlagsAmongArguments(Console& console) const {
  for (const std::string& arg : args_) {
    if (!line_->IsFlag(arg)) continue;
    console.Notice(fmt::format("{} goes to the script; flags for luactl come before FILE", arg));
  }
}

absl::StatusOr<std::string> PackArguments(const std::vector<std::string>& words, bool as_values) {
  std::vector<std::string> values;
  for (const std::string& word : words) {
    absl::StatusOr<std::string> value = as_values ? ParseValue(word) : PackString(word);
    if (!value.ok()) {
      return absl::Status(
          value.status().code(),
          fmt::format("argument {}: {}", values.size() + 1, std::string(value.status().message())));
    }
    values.push_back(*std::move(value));
  }
  return PackList(values);
}

absl::StatusOr<ExitStatus> RunScript(const Context& context, const v1::ScriptRequest& request) {
  ExitStatus exit_status = ExitStatus::kSuccess;
  std::optional<CancelOnInterrupt> canceller;
  absl::Status status = context.client.Run(request, [&](const v1::RunResponse& event) {
    if (event.has_started()) canceller.emplace(context.client, event.started().id());
    if (event.has_finished()) exit_status = ExitStatusOfReply(event.finished());
    return context.printer.Event(event);
  });
  return Printed(std::move(status), exit_status);
}

absl::Status CheckName(std::string_view what, const std::string& name) {
  if (IsUtf8(name)) return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format("the {} name '{}' is not UTF-8", what, name));
}

}  // namespace luad::client
