// Declares and parses flags and operands. CLI11 does the work, behind this header because its own
// would add many seconds to every verb's compilation.

#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace luad::client {

// Each declaration names a variable for Parse to fill, which must live until then. `names` is as in
// "-o,--output", and `type` stands for the flag's value in the help.
class CommandLine {
 public:
  // `name` is as in "luactl run". In the help, `summary` comes first and `details` last.
  CommandLine(const std::string& name, const std::string& summary, const std::string& details);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;
  ~CommandLine();

  void Flag(const std::string& names, bool& value, const std::string& help);
  void Text(const std::string& names, const std::string& type, std::optional<std::string>& value,
            const std::string& help);
  void Repeated(const std::string& names, const std::string& type, std::vector<std::string>& values,
                const std::string& help);
  void Choice(const std::string& names, const std::string& type,
              const std::vector<std::string>& choices, std::string& value, const std::string& help);
  void Duration(const std::string& names, std::optional<std::chrono::nanoseconds>& value,
                const std::string& help);
  void Size(const std::string& names, std::optional<uint64_t>& bytes, const std::string& help);
  // A whole number above 0.
  void Count(const std::string& names, std::optional<uint32_t>& value, const std::string& help);

  void Operand(const std::string& name, std::string& value, const std::string& help);
  void Operand(const std::string& name, std::optional<std::string>& value, const std::string& help);
  // Whatever follows the other operands, untouched. Flags then end at the last of those.
  void Rest(const std::string& name, std::vector<std::string>& values, const std::string& help);
  // Any number of further operands, with flags anywhere among them.
  void Operands(const std::string& name, std::vector<std::string>& values, const std::string& help);

  // The heading under which the help lists the flags declared from now on.
  void Heading(const std::string& heading);

  // Call it once. After OK, wants_help() means that variables may be unfilled.
  absl::Status Parse(const std::vector<std::string>& given);
  [[nodiscard]] bool wants_help() const;
  // Whether `word` is one of the declared flags, as in "--cpu" or "--cpu=1s".
  [[nodiscard]] bool IsFlag(const std::string& word) const;
  [[nodiscard]] std::string Help() const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace luad::client
