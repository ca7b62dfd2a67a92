// Settings that come from a flag, an environment variable or a config file, in that order.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace luad::server {

struct Setting {
  // "data-dir" is the flag --data-dir, the variable LUAD_DATA_DIR and the key data-dir.
  std::string name;
  // What --help calls the value. Empty for a switch, whose value is "true" when given bare.
  std::string value_name;
  std::string help;
  // Takes one value, which is not empty. An error says what was expected.
  std::function<absl::Status(const std::string&)> apply;
  bool repeatable = false;
  bool secret = false;  // An error must not repeat the value.
};

struct SettingGroup {
  std::string title;
  std::vector<Setting> settings;
};

struct SettingsResult {
  // What --help or --version asks to be printed. If there is any, nothing was applied.
  std::string text_to_print;
  // The names of the settings that were applied.
  std::set<std::string> given;
};

// Applies each setting from the first source that has it. An error names that source.
absl::StatusOr<SettingsResult> ApplySettings(const std::vector<SettingGroup>& groups, int argc,
                                             const char* const* argv);

}  // namespace luad::server
