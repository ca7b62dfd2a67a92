#include "client/command_line.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "absl/time/time.h"
#include "common/size.h"

namespace luad::client {
namespace {

std::chrono::nanoseconds ParseDuration(const std::string& flag, const std::string& text) {
  absl::Duration duration;
  if (!absl::ParseDuration(text, &duration) || duration < absl::ZeroDuration()) {
    throw CLI::ValidationError(
        flag, fmt::format("'{}' is not a duration such as 500ms, 10s or 1h", text));
  }
  return absl::ToChronoNanoseconds(duration);
}

uint64_t ReadSize(const std::string& flag, const std::string& text) {
  if (const std::optional<uint64_t> bytes = ParseSize(text)) return *bytes;
  throw CLI::ValidationError(flag, fmt::format("'{}' is not a size such as 512KiB or 64MiB", text));
}

}  // namespace

struct CommandLine::Parser {
  // A flag with one value. As is usual, the last one given counts.
  CLI::Option* Add(const std::string& names, const std::string& type, const std::string& help,
                   const std::function<void(const std::string&)>& store) {
    return app.add_option_function<std::string>(names, store, help)->type_name(type)->take_last();
  }

  CLI::App app;
  CLI::Option* rest = nullptr;
  std::vector<std::string>* rest_values = nullptr;
  bool wants_help = false;
};

CommandLine::CommandLine(const std::string& name, const std::string& summary,
                         const std::string& details)
    : parser_(std::make_unique<Parser>()) {
  CLI::App& app = parser_->app;
  app.name(name)->description(summary + "\n")->footer(details);
  app.set_help_flag("-h,--help", "Print this help");
  app.get_formatter()->label("REQUIRED", "");
  app.get_formatter()->label("Positionals", "Operands");
  app.get_formatter()->column_width(26);
  // Parse reports them, ahead of the missing operand that they tend to cause.
  app.allow_extras();
}

CommandLine::~CommandLine() = default;

void CommandLine::Flag(const std::string& names, bool& value, const std::string& help) {
  parser_->app.add_flag(names, value, help);
}

void CommandLine::Text(const std::string& names, const std::string& type,
                       std::optional<std::string>& value, const std::string& help) {
  parser_->Add(names, type, help, [&value](const std::string& text) { value = text; });
}

void CommandLine::Repeated(const std::string& names, const std::string& type,
                           std::vector<std::string>& values, const std::string& help) {
  parser_->Add(names, type, help, [&values](const std::string& text) { values.push_back(text); })
      ->trigger_on_parse();
}

void CommandLine::Choice(const std::string& names, const std::vector<std::string>& choices,
                         std::string& value, const std::string& help) {
  parser_->Add(names, "FORMAT", help, [&value](const std::string& text) { value = text; })
      ->check(CLI::IsMember(choices).description(""));
}

void CommandLine::Duration(const std::string& names, std::optional<std::chrono::nanoseconds>& value,
                           const std::string& help) {
  parser_->Add(names, "DURATION", help,
               [names, &value](const std::string& text) { value = ParseDuration(names, text); });
}

void CommandLine::Size(const std::string& names, std::optional<uint64_t>& bytes,
                       const std::string& help) {
  parser_->Add(names, "SIZE", help,
               [names, &bytes](const std::string& text) { bytes = ReadSize(names, text); });
}

void CommandLine::Operand(const std::string& name, std::string& value, const std::string& help) {
  parser_->Add(name, "", help, [&value](const std::string& text) { value = text; })->required();
}

void CommandLine::Operand(const std::string& name, std::optional<std::string>& value,
                          const std::string& help) {
  Text(name, "", value, help);
}

void CommandLine::Rest(const std::string& name, std::vector<std::string>& values,
                       const std::string& help) {
  parser_->app.positionals_at_end();
  parser_->rest = parser_->app.add_option(name, CLI::callback_t(), help)
                      ->expected(0, -1)
                      ->allow_extra_args()
                      ->take_all();
  parser_->rest_values = &values;
}

void CommandLine::Heading(const std::string& heading) {
  parser_->app.option_defaults()->group(heading);
}

absl::Status CommandLine::Parse(const std::vector<std::string>& words) {
  CLI::App& app = parser_->app;
  absl::Status status;
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    parser_->wants_help = true;
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    status = absl::InvalidArgumentError(error.what());
  }
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    return absl::InvalidArgumentError(
        extra.starts_with('-')
            ? fmt::format("unknown flag '{}' (if it is an operand, put -- before it)", extra)
            : fmt::format("unexpected operand '{}'", extra));
  }
  if (parser_->rest != nullptr) {
    // Straight from `words`: CLI11 would split "[1,2]" in two.
    const auto count = std::ranges::count(app.parse_order(), parser_->rest);
    parser_->rest_values->assign(words.end() - count, words.end());
  }
  return status;
}

bool CommandLine::wants_help() const { return parser_->wants_help; }

std::string CommandLine::Help() const { return parser_->app.help(); }

}  // namespace luad::client
