#include "client/modules.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "client/input.h"
#include "client/lua_lexer.h"
#include "client/text.h"

namespace luad::client {
namespace {

namespace fs = std::filesystem;

// Lua compiles nothing nested deeper, so looking further ahead would only waste time.
constexpr int kMaxNesting = 200;

// What Lua skips at the top of a file, where a quote opens no string.
std::string_view SkipShebang(std::string_view source) {
  if (source.starts_with('#') || source.starts_with("\xEF\xBB\xBF#")) {
    source.remove_prefix(std::min(source.find('\n'), source.size()));
  }
  return source;
}

// The next argument, if it is a string and nothing more.
std::optional<std::string_view> LiteralArgument(LuaLexer lexer) {
  const Token argument = lexer.Next();
  const Token next = lexer.Next();
  if (argument.kind != Token::Kind::kString || !(next.Is(")") || next.Is(","))) return std::nullopt;
  return argument.text;
}

// The same for the last argument of the call that `lexer` is in.
std::optional<std::string_view> LastLiteralArgument(LuaLexer lexer) {
  LuaLexer last = lexer;
  for (int depth = 1; depth > 0;) {
    const Token token = lexer.Next();
    depth += token.Nesting();
    if (token.kind == Token::Kind::kEnd || depth > kMaxNesting) return std::nullopt;
    if (depth == 1 && token.Is(",")) last = lexer;
  }
  return LiteralArgument(last);
}

// The literal name that is given to the `require` which `lexer` has just read.
std::optional<std::string_view> RequiredName(LuaLexer lexer, bool in_xpcall) {
  Token token = lexer.Next();
  while (token.Is(")")) token = lexer.Next();
  if (token.kind == Token::Kind::kString) return token.text;
  if (in_xpcall && token.Is(",")) return LastLiteralArgument(lexer);
  if (token.Is("(") || token.Is(",")) return LiteralArgument(lexer);
  return std::nullopt;
}

bool IsInside(const fs::path& file, const fs::path& folder) {
  std::error_code error;
  const fs::path relative = fs::relative(file, folder.empty() ? "." : folder, error);
  return !error && !relative.empty() && *relative.begin() != "..";
}

std::optional<fs::path> Locate(std::string name, const fs::path& folder) {
  if (name.empty() || name.find('\0') != std::string::npos || !IsUtf8(name)) return std::nullopt;
  // No ".." survives this, and relative_path keeps a leading "/" from leaving the folder.
  std::replace(name.begin(), name.end(), '.', '/');
  for (const char* ending : {".lua", "/init.lua"}) {
    fs::path file = folder / fs::path(name + ending).relative_path();
    std::error_code error;
    if (fs::is_regular_file(file, error)) return file;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string_view> RequiredNames(std::string_view source) {
  std::vector<std::string_view> names;
  LuaLexer lexer(SkipShebang(source));
  Token previous;
  Token before_previous;
  for (Token token = lexer.Next(); token.kind != Token::Kind::kEnd; token = lexer.Next()) {
    if (token.Is("require")) {
      const bool global = before_previous.Is("_G") || before_previous.Is("_ENV");
      const bool field = previous.Is(":") || (previous.Is(".") && !global);
      const auto name = RequiredName(lexer, before_previous.Is("xpcall"));
      if (name && !field) names.push_back(*name);
    }
    before_previous = std::exchange(previous, token);
  }
  return names;
}

absl::StatusOr<FoundModules> FindModules(std::string_view source, const fs::path& folder,
                                         std::vector<ModuleFile> given) {
  FoundModules found{.modules = std::move(given), .outside = {}};
  std::set<std::string> seen;
  std::vector<std::string> pending;
  size_t total_bytes = 0;
  const auto scan = [&](std::string_view text) {
    total_bytes += text.size();
    for (const std::string_view name : RequiredNames(text)) {
      if (seen.emplace(name).second) pending.emplace_back(name);
    }
  };
  for (const ModuleFile& module : found.modules) seen.insert(module.name);
  for (const ModuleFile& module : found.modules) scan(module.source);
  scan(source);

  while (!pending.empty()) {
    std::string name = std::move(pending.back());
    pending.pop_back();
    const std::optional<fs::path> file = Locate(name, folder);
    if (!file) continue;
    if (!IsInside(*file, folder)) {
      found.outside.push_back(*file);
      continue;
    }
    absl::StatusOr<std::string> text = ReadInput(*file);
    if (!text.ok()) return text.status();
    scan(*text);
    if (total_bytes > kMaxInputBytes) return TooLarge("the script with its modules");
    found.modules.push_back({std::move(name), *file, *std::move(text)});
  }
  return found;
}

}  // namespace luad::client
