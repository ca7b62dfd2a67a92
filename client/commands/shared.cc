#include "client/commands/shared.h"

#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "client/input.h"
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

void RunOptions::Declare(CommandLine& line) {
  line.Duration("--cpu", cpu_, "Limit on time spent computing, such as 500ms or 1m");
  line.Size("--memory", memory_bytes_, "Limit on live data, such as 64MiB");
  line.Duration("--timeout", timeout_, "Limit on time on the clock");
  line.Flag("--isolated", isolated_, "Run in a VM of its own, and not in the daemon's main VM");
  line.Flag("--json", json_, "Read each ARG as JSON, @FILE, @- or a bare word");
  line.Rest("ARG", args_, "Strings that the script finds in ... and arg");
}

absl::Status RunOptions::AddTo(v1::ScriptRequest& request) const {
  if (cpu_) *request.mutable_limits()->mutable_cpu() = ToProto(*cpu_);
  if (memory_bytes_) request.mutable_limits()->set_memory(*memory_bytes_);
  if (timeout_) *request.mutable_limits()->mutable_timeout() = ToProto(*timeout_);
  request.set_isolated(isolated_);

  std::vector<std::string> values;
  for (const std::string& arg : args_) {
    absl::StatusOr<std::string> value = json_ ? ParseValue(arg) : PackString(arg);
    if (!value.ok()) {
      return {value.status().code(), fmt::format("argument {}: {}", values.size() + 1,
                                                 std::string(value.status().message()))};
    }
    values.push_back(*std::move(value));
  }
  request.set_packed_args(PackList(values));
  return absl::OkStatus();
}

absl::StatusOr<ExitStatus> RunScript(const Context& context, const v1::ScriptRequest& request) {
  ExitStatus exit_status = ExitStatus::kSuccess;
  absl::Status status = context.client.Run(request, [&](const v1::RunResponse& event) {
    if (event.finished().has_error()) {
      exit_status = ExitStatusOfKind(event.finished().error().kind());
    }
    return context.printer.Event(event);
  });
  if (!status.ok()) return status;
  return exit_status;
}

absl::Status CheckName(std::string_view what, const std::string& name) {
  if (IsUtf8(name)) return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format("the {} name '{}' is not UTF-8", what, name));
}

google::protobuf::Duration ToProto(std::chrono::nanoseconds duration) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(duration);
  google::protobuf::Duration proto;
  proto.set_seconds(seconds.count());
  proto.set_nanos(static_cast<int32_t>((duration - seconds).count()));
  return proto;
}

}  // namespace luad::client
