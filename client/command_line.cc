#include "client/command_line.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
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

uint32_t ReadCount(const std::string& flag, const std::string& text) {
  if (uint32_t count = 0; absl::SimpleAtoi(text, &count) && count > 0) return count;
  throw CLI::ValidationError(flag, fmt::format("'{}' is not a whole number above 0", text));
}

// "-" and negative numbers do not.
bool LooksLikeFlag(const std::string& word) {
  return word.size() > 1 && word[0] == '-' && !absl::ascii_isdigit(word[1]);
}

}  // namespace

struct CommandLine::Parser {
  // A flag with one value. As is usual, the last one given counts.
  CLI::Option* Add(const std::string& names, const std::string& type, const std::string& help,
                   const std::function<void(const std::string&)>& store) {
    return app.add_option_function<std::string>(names, store, help)->type_name(type)->take_last();
  }

  // CLI11 takes flags either everywhere or only before the first operand. This moves them there
  // from among the first `operands_among_flags` operands.
  [[nodiscard]] std::vector<std::string> FlagsFirst(const std::vector<std::string>& words) const {
    std::vector<std::string> flags;
    std::vector<std::string> operands;
    auto word = words.begin();
    while (word != words.end() && operands.size() < operands_among_flags) {
      const std::string& next = *word++;
      if (next == "--") break;
      (LooksLikeFlag(next) ? flags : operands).push_back(next);
      const CLI::Option* flag = LooksLikeFlag(next) ? app.get_option_no_throw(next) : nullptr;
      if (flag == nullptr || flag->get_items_expected_max() == 0) continue;
      if (word == words.end()) return flags;  // For CLI11 to say that the value is missing.
      flags.push_back(*word++);
    }
    flags.emplace_back("--");
    flags.insert(flags.end(), operands.begin(), operands.end());
    flags.insert(flags.end(), word, words.end());
    return flags;
  }

  CLI::App app;
  size_t operands_among_flags = 0;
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

void CommandLine::Choice(const std::string& names, const std::string& type,
                         const std::vector<std::string>& choices, std::string& value,
                         const std::string& help) {
  parser_->Add(names, type, help, [&value](const std::string& text) { value = text; })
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

void CommandLine::Count(const std::string& names, std::optional<uint32_t>& value,
                        const std::string& help) {
  parser_->Add(names, "N", help,
               [names, &value](const std::string& text) { value = ReadCount(names, text); });
}

void CommandLine::Operand(const std::string& name, std::string& value, const std::string& help) {
  ++parser_->operands_among_flags;
  parser_->Add(name, "", help, [&value](const std::string& text) { value = text; })->required();
}

void CommandLine::Operand(const std::string& name, std::optional<std::string>& value,
                          const std::string& help) {
  ++parser_->operands_among_flags;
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

void CommandLine::Operands(const std::string& name, std::vector<std::string>& values,
                           const std::string& help) {
  Rest(name, values, help);
  parser_->operands_among_flags = std::numeric_limits<size_t>::max();
}

void CommandLine::Heading(const std::string& heading) {
  parser_->app.option_defaults()->group(heading);
}

absl::Status CommandLine::Parse(const std::vector<std::string>& given) {
  const std::vector<std::string> words =
      parser_->rest == nullptr ? given : parser_->FlagsFirst(given);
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

bool CommandLine::IsFlag(const std::string& word) const {
  return LooksLikeFlag(word) &&
         parser_->app.get_option_no_throw(word.substr(0, word.find('='))) != nullptr;
}

std::string CommandLine::Help() const { return parser_->app.help(); }

}  // namespace luad::client
