// The parts that several verbs have in common.

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/commands/command.h"

namespace luad::client {

// Where a script's source and modules come from.
class SourceOptions {
 public:
  void Declare(CommandLine& line);

  // A request for a file, or for standard input if `path` is "-".
  absl::StatusOr<v1::ScriptRequest> FromFile(const std::string& path, Console& console) const;
  // A request for source that lies in no folder.
  absl::StatusOr<v1::ScriptRequest> FromText(const std::string& name, std::string source) const;

 private:
  std::vector<std::string> modules_;  // Each is NAME=FILE.
};

// How a script is run: its limits and its arguments. Declare it after the verb's own operands.
class RunOptions {
 public:
  void Declare(CommandLine& line);
  absl::Status AddTo(v1::ScriptRequest& request) const;

 private:
  std::optional<std::chrono::nanoseconds> cpu_;
  std::optional<uint64_t> memory_bytes_;
  std::optional<std::chrono::nanoseconds> timeout_;
  bool isolated_ = false;
  bool json_ = false;
  std::vector<std::string> args_;
};

// Runs a script to its end, showing its events as they come.
absl::StatusOr<ExitStatus> RunScript(const Context& context, const v1::ScriptRequest& request);

// Protobuf cannot carry a name that is not UTF-8. `what` is as in "channel".
absl::Status CheckName(std::string_view what, const std::string& name);

google::protobuf::Duration ToProto(std::chrono::nanoseconds duration);

}  // namespace luad::client
