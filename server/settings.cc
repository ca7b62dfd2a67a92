#include "server/settings.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdlib>
#include <map>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace luad::server {
namespace {

// A setting's values, and what an error calls their source.
struct Given {
  std::string source;
  std::vector<std::string> values;
};

// CLI11 could read the environment and the file itself, but it would let the file win and would
// pass over an empty variable.
std::optional<Given> FromFlagOrEnvironment(const CLI::App& app, const std::string& name,
                                           bool repeatable) {
  const CLI::Option& flag = *app.get_option("--" + name);
  if (flag.count() > 0) return Given{"--" + name, flag.results()};

  const std::string variable =
      "LUAD_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}}));
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr) return std::nullopt;
  if (!repeatable) return Given{variable, {value}};
  return Given{variable, absl::StrSplit(value, ',')};
}

absl::StatusOr<std::map<std::string, Given>> ReadConfigFile(const CLI::App& app) {
  std::map<std::string, Given> keys;
  const std::optional<Given> file = FromFlagOrEnvironment(app, "config", false);
  if (!file) return keys;
  const std::string& path = file->values.back();
  if (!CLI::ExistingFile(path).empty()) {
    return absl::InvalidArgumentError(fmt::format("{}: there is no file '{}'", file->source, path));
  }
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_file(path)) {
    if (item.name == "++" || item.name == "--") continue;  // A section's start and end.
    Given& given = keys[item.fullname()];
    given.source = fmt::format("{}: {}", path, item.fullname());
    given.values.insert(given.values.end(), item.inputs.begin(), item.inputs.end());
  }
  return keys;
}

absl::Status Apply(const Setting& setting, const Given& given) {
  if (!setting.repeatable && given.values.size() != 1) {
    return absl::InvalidArgumentError(given.source + " takes one value");
  }
  for (const std::string& value : given.values) {
    if (value.empty()) return absl::InvalidArgumentError(given.source + " is empty");
    if (const absl::Status status = setting.apply(value); !status.ok()) {
      const std::string shown = setting.secret ? "" : fmt::format(" '{}':", value);
      return absl::InvalidArgumentError(
          fmt::format("{}:{} {}", given.source, shown, std::string(status.message())));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<SettingsResult> ApplyAll(const CLI::App& app,
                                        const std::vector<SettingGroup>& groups) {
  auto keys = ReadConfigFile(app);
  if (!keys.ok()) return keys.status();
  SettingsResult result;
  for (const SettingGroup& group : groups) {
    for (const Setting& setting : group.settings) {
      std::optional<Given> given = FromFlagOrEnvironment(app, setting.name, setting.repeatable);
      if (const auto key = keys->extract(setting.name); key && !given) given = key.mapped();
      if (!given) continue;
      if (absl::Status status = Apply(setting, *given); !status.ok()) return status;
      result.given.insert(setting.name);
    }
  }
  if (!keys->empty()) {
    return absl::InvalidArgumentError(keys->begin()->second.source + " is not a setting");
  }
  return result;
}

void Declare(CLI::App& app, const std::vector<SettingGroup>& groups) {
  app.set_version_flag("--version", "luad " LUAD_VERSION);
  app.add_option("--config", "A file of `key = value` lines")->type_name("FILE");
  app.footer(
      "Each flag is also an environment variable (--data-dir is LUAD_DATA_DIR) and a key of the\n"
      "config file (data-dir), in that order of precedence. LUAD_TOKEN sets the daemon's own "
      "token,\n"
      "which is otherwise in the data folder. A TIME is like 500ms, 10s, 1h or inf; a SIZE, "
      "64MiB.");
  for (const SettingGroup& group : groups) {
    for (const Setting& setting : group.settings) {
      const std::string flag = "--" + setting.name;
      CLI::Option* option = setting.value_name.empty()
                                ? app.add_flag(flag, setting.help)
                                : app.add_option(flag)->type_name(setting.value_name);
      option->description(setting.help)->group(group.title)->take_all();
    }
  }
}

}  // namespace

absl::StatusOr<SettingsResult> ApplySettings(const std::vector<SettingGroup>& groups, int argc,
                                             const char* const* argv) {
  CLI::App app("Runs Lua 5.4 scripts that are sent to it over gRPC.", "luad");
  try {
    Declare(app, groups);
    app.parse(argc, argv);
    return ApplyAll(app, groups);
  } catch (const CLI::CallForVersion& version) {
    return SettingsResult{fmt::format("{}\n", version.what()), {}};
  } catch (const CLI::CallForHelp&) {
    return SettingsResult{app.help(), {}};
  } catch (const CLI::Error& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

}  // namespace luad::server
