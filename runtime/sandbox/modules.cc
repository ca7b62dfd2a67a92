#include "runtime/sandbox/modules.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/strings/ascii.h"
#include "runtime/vm/context.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"
#include "runtime/vm/source.h"

namespace luad {
namespace {

// Such a name cannot lead out of a folder: its dots become slashes, and it starts with neither.
bool IsPlainName(std::string_view name) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
  return !name.empty() && name.size() <= kMaxNameBytes && plain(name.front()) &&
         std::ranges::all_of(name, [plain](char c) { return plain(c) || c == '.' || c == '/'; });
}

enum class Read : uint8_t { kMissing, kDone, kTooLarge, kFailed };

Read ReadFromLuaPath(const RuntimeOptions& options, const char* file, std::string& bytes) {
  for (const std::filesystem::path& folder : options.lua_path) {
    const std::filesystem::path path = folder / file;
    // This fails for anything but a regular file, so a pipe cannot block the VM.
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(path, error);
    if (error) continue;
    if (size > options.limits.source_bytes) return Read::kTooLarge;
    bytes.resize(size);
    std::ifstream stream(path, std::ios::binary);
    return stream.read(bytes.data(), static_cast<std::streamsize>(size)) ? Read::kDone
                                                                         : Read::kFailed;
  }
  return Read::kMissing;
}

int PushFailure(lua_State* L, const char* format, const char* detail) {
  lua_pushnil(L);
  lua_pushfstring(L, format, lua_tostring(L, 1), detail);
  return 2;
}

int PushChunk(lua_State* L, std::string_view bytes, const char* file) {
  if (!LoadFile(L, bytes, file)) {
    return PushFailure(L, "error loading module '%s': %s", lua_tostring(L, -1));
  }
  lua_pushstring(L, file);
  return 2;
}

}  // namespace

int FindModule(lua_State* L) {
  Instance& instance = Instance::Current(L);
  const std::string_view name = ToStringView(L, 1);
  // Runtime::Start has sorted them.
  const std::vector<ModuleSource>& modules = instance.script().spec().modules;
  if (const auto module = std::ranges::lower_bound(modules, name, {}, &ModuleSource::name);
      module != modules.end() && module->name == name) {
    return PushChunk(L, module->source, module->file.c_str());
  }

  const RuntimeOptions& options = instance.vm().context().options;
  if (IsPlainName(name)) {
    const char* stem = luaL_gsub(L, lua_tostring(L, 1), ".", "/");
    for (const char* pattern : {"%s.lua", "%s/init.lua"}) {
      const char* file = lua_pushfstring(L, pattern, stem);
      std::string& bytes = instance.scratch().packed;
      const Read read = ReadFromLuaPath(options, file, bytes);
      if (read == Read::kDone) return PushChunk(L, bytes, file);
      if (read == Read::kMissing) continue;
      return PushFailure(L,
                         read == Read::kTooLarge
                             ? "error loading module '%s': %s passes the limit on a source's size"
                             : "error loading module '%s': cannot read %s",
                         file);
    }
  }
  return PushFailure(L, "module '%s' not found: it did not come with the script%s",
                     options.lua_path.empty() ? "" : ", and is not on the daemon's Lua path");
}

}  // namespace luad
