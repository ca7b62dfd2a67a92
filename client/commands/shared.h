// The parts that several verbs have in common.

#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/commands/command.h"
#include "client/messages.h"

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

// What a script may use, and where it runs.
class LimitOptions {
 public:
  // What the two limits on time apply to, for the help.
  struct Scope {
    std::string cpu = "the script";
    std::string timeout = "the script";
  };

  void Declare(CommandLine& line, const Scope& scope);
  void AddTo(v1::ScriptRequest& request) const;

 private:
  std::optional<std::chrono::nanoseconds> cpu_;
  std::optional<uint64_t> memory_bytes_;
  std::optional<std::chrono::nanoseconds> timeout_;
  bool isolated_ = false;
};

// How a script is run: its limits and its arguments. Declare it after the verb's own operands.
class RunOptions {
 public:
  void Declare(CommandLine& line, const LimitOptions::Scope& scope = {});
  absl::Status AddTo(v1::ScriptRequest& request) const;

  // For verbs whose script outlives them, where a flag that had no effect would go unnoticed.
  void NoteFlagsAmongArguments(Console& console) const;

 private:
  const CommandLine* line_ = nullptr;
  LimitOptions limits_;
  bool json_ = false;
  std::vector<std::string> args_;
};

// One packed array of the words, which are VALUEs or else strings.
absl::StatusOr<std::string> PackArguments(const std::vector<std::string>& words, bool as_values);

// Runs a script to its end, showing its events as they come. Ctrl-C cancels it.
absl::StatusOr<ExitStatus> RunScript(const Context& context, const v1::ScriptRequest& request);

// Protobuf cannot carry a name that is not UTF-8. `what` is as in "channel".
absl::Status CheckName(std::string_view what, const std::string& name);

// The items of every page of a list. `items` picks them from a page.
template <typename Item, typename Request, typename Response>
absl::StatusOr<std::vector<Item>> ReadPages(
    const Client& client, absl::StatusOr<Response> (Client::*list)(const Request&) const,
    Request request, google::protobuf::RepeatedPtrField<Item>* (Response::*items)()) {
  constexpr uint32_t kLargestPage = 1000;
  request.set_page_size(kLargestPage);
  std::vector<Item> all;
  do {
    absl::StatusOr<Response> page = (client.*list)(request);
    if (!page.ok()) return page.status();
    for (Item& item : *((*page).*items)()) all.push_back(std::move(item));
    request.set_page_token(page->next_page_token());
  } while (!request.page_token().empty());
  return all;
}

}  // namespace luad::client
