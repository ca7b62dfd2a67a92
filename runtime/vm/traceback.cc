#include "runtime/vm/traceback.h"

#include <fmt/format.h>

#include <cstring>
#include <string_view>

#include "common/escape.h"
#include "luad/limits.h"

namespace luad {
namespace {

constexpr int kMostFrames = 32;
// An error that passes through many joins gathers the frames of each task.
constexpr size_t kMostBytes = 16 * kKiB;
// Lua finds a frame by walking down to it from the top.
constexpr int kMostLevelsWalked = 200'000;
constexpr size_t kMostNameBytes = 80;
constexpr std::string_view kCut = "...";

// Fills `frame` with the first of the script's frames from `level` on, and moves `level` past it.
// C functions and the runtime's own Lua have no line numbers.
bool NextScriptFrame(lua_State* thread, int& level, lua_Debug& frame) {
  while (lua_getstack(thread, level++, &frame)) {
    lua_getinfo(thread, "Sln", &frame);
    if (frame.currentline >= 0) return true;
  }
  return false;
}

std::string FunctionName(const lua_Debug& frame) {
  const std::string_view kind = frame.namewhat;
  if (std::string_view(frame.what) == "main") return "main chunk";
  if (kind.empty()) return fmt::format("function <{}:{}>", frame.short_src, frame.linedefined);
  const bool plain = kind == "global" || kind == "local" || kind == "upvalue" || kind == "field";
  const std::string_view name(frame.name, strnlen(frame.name, kMostNameBytes));
  return fmt::format("{} '{}'", plain ? "function" : kind, name);
}

}  // namespace

void AppendTraceback(lua_State* thread, int level, std::string& out) {
  lua_Debug frame;
  for (int count = 0; NextScriptFrame(thread, level, frame); ++count) {
    const bool full =
        count == kMostFrames || count * level > kMostLevelsWalked || out.size() > kMostBytes;
    if (full && out.ends_with(kCut)) return;
    if (!out.empty()) out += '\n';
    if (full) {
      out += kCut;
      return;
    }
    // A script chooses these names, and must not forge a frame with a line break.
    out += Escape(
        fmt::format("{}:{}: in {}", frame.short_src, frame.currentline, FunctionName(frame)));
  }
}

std::string TaskTraceback(lua_State* inner, lua_State* own) {
  std::string traceback;
  if (inner != nullptr && inner != own) AppendTraceback(inner, 0, traceback);
  AppendTraceback(own, 0, traceback);
  return traceback;
}

std::string DescribePlace(lua_State* thread) {
  lua_Debug frame;
  int level = 0;
  if (!NextScriptFrame(thread, level, frame)) return {};
  return fmt::format(" at {}:{}", frame.short_src, frame.currentline);
}

}  // namespace luad
