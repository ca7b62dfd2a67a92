#include "runtime/vm/source.h"

#include "runtime/vm/instance.h"

namespace luad {
namespace {

using std::string_view_literals::operator""sv;

const char* ReadText(lua_State* L, void* rest, size_t* size) {
  constexpr size_t kPieceBytes = 16 * kKiB;
  luad_poll(L);
  auto& text = *static_cast<std::string_view*>(rest);
  const std::string_view piece = text.substr(0, kPieceBytes);
  text.remove_prefix(piece.size());
  *size = piece.size();
  return piece.data();
}

struct FunctionReader {
  int function;
  int piece;  // The slot that keeps the latest piece alive.
  std::string_view rest;
};

const char* ReadFromFunction(lua_State* L, void* state, size_t* size) {
  auto& reader = *static_cast<FunctionReader*>(state);
  if (reader.rest.empty()) {
    luaL_checkstack(L, 2, "too many nested functions");
    lua_pushvalue(L, reader.function);
    lua_call(L, 0, 1);
    if (!lua_isnil(L, -1) && !lua_isstring(L, -1)) {
      luaL_error(L, "reader function must return a string");
    }
    lua_replace(L, reader.piece);
    const char* bytes = lua_tolstring(L, reader.piece, size);
    reader.rest = {bytes, *size};
  }
  return ReadText(L, &reader.rest, size);
}

bool Load(lua_State* L, lua_Reader read, void* state, const char* chunk_name,
          const char* mode = "t") {
  Instance& instance = Instance::Current(L);
  const bool began_unwinding = instance.task().unwinding();
  const int status = lua_load(L, read, state, chunk_name, mode);
  instance.task().AfterProtectedCall(L, began_unwinding);
  if (status != LUA_OK) return false;
  instance.anchors().Push(L, Anchors::kGlobals);
  if (lua_setupvalue(L, -2, 1) == nullptr) lua_pop(L, 1);
  return true;
}

// What the file is instead of Lua text, if its first bytes tell.
const char* WrongForm(std::string_view bytes) {
  if (bytes.starts_with(LUA_SIGNATURE[0]))
    return "bytecode, which is not accepted; send the source";
  if (bytes.starts_with("\xFF\xFE\0\0"sv) || bytes.starts_with("\0\0\xFE\xFF"sv)) {
    return "in UTF-32; save it as UTF-8";
  }
  // No Lua text starts with a zero byte, and none has one after each of two characters.
  const auto zeros_at = [bytes](size_t first) {
    return bytes.size() >= 4 && bytes[first] == 0 && bytes[first + 2] == 0;
  };
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") || zeros_at(0) ||
      zeros_at(1)) {
    return "in UTF-16; save it as UTF-8";
  }
  return nullptr;
}

}  // namespace

bool LoadText(lua_State* L, std::string_view text, const char* chunk_name) {
  return Load(L, ReadText, &text, chunk_name);
}

bool LoadOwnBytecode(lua_State* L, std::string_view bytecode) {
  return Load(L, ReadText, &bytecode, "=worker", "b");
}

bool LoadFromReader(lua_State* L, int index, const char* chunk_name) {
  lua_pushnil(L);
  FunctionReader reader = {.function = index, .piece = lua_gettop(L), .rest = {}};
  return Load(L, ReadFromFunction, &reader, chunk_name);
}

bool LoadFile(lua_State* L, std::string_view bytes, const char* file) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  // The newline stays, so that line numbers do too.
  if (bytes.starts_with('#')) bytes.remove_prefix(std::min(bytes.find('\n'), bytes.size()));
  if (const char* form = WrongForm(bytes)) {
    lua_pushfstring(L, "%s: the file is %s", file, form);
    return false;
  }
  const bool loaded = LoadText(L, bytes, lua_pushfstring(L, "@%s", file));
  lua_remove(L, -2);
  return loaded;
}

}  // namespace luad
