// Finds the modules that travel with a script.

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace luad::client {

// The literal names that a Lua file requires, in order, directly or through a call such as pcall.
std::vector<std::string_view> RequiredNames(std::string_view source);

struct ModuleFile {
  std::string name;
  std::string path;
  std::string source;
};

struct FoundModules {
  std::vector<ModuleFile> modules;
  // Files that would have travelled, but for a symbolic link that leads out of the folder.
  std::vector<std::string> outside;
};

// `given`, and whatever they, `source` or any module so found requires that lies under `folder` as
// NAME.lua or NAME/init.lua. Other names are left for the daemon to find.
absl::StatusOr<FoundModules> FindModules(std::string_view source,
                                         const std::filesystem::path& folder,
                                         std::vector<ModuleFile> given);

}  // namespace luad::client
