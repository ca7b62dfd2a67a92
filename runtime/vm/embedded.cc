#include "runtime/vm/embedded.h"

#include <array>
#include <memory>
#include <string>
#include <string_view>

namespace luad {
namespace {

std::string Compile(std::string_view source) {
  const std::unique_ptr<lua_State, decltype(&lua_close)> state(luaL_newstate(), lua_close);
  if (luaL_loadbuffer(state.get(), source.data(), source.size(), "=luad") != LUA_OK) {
    lua_error(state.get());
  }
  std::string bytecode;
  const auto append = [](lua_State* /*L*/, const void* bytes, size_t size, void* out) {
    static_cast<std::string*>(out)->append(static_cast<const char*>(bytes), size);
    return 0;
  };
  lua_dump(state.get(), append, &bytecode, /*strip=*/1);
  return bytecode;
}

}  // namespace

void PushEmbedded(lua_State* L, Embedded file) {
  // Compiled once for the process, since each new VM loads them. In the order of the enum. Never
  // destroyed, because a host may exit while a worker starts.
  static const auto* const kBytecode = new std::array{
      Compile(
#include "lua/scheduler.lua.inc"
          ),
      Compile(
#include "lua/lib/require.lua.inc"
          ),
      Compile(
#include "lua/lib/task.lua.inc"
          ),
      Compile(
#include "lua/lib/repl.lua.inc"
          ),
  };
  const std::string& bytecode = (*kBytecode)[static_cast<size_t>(file)];
  if (luaL_loadbufferx(L, bytecode.data(), bytecode.size(), "=luad", "b") != LUA_OK) lua_error(L);
  lua_pushnil(L);
  lua_setupvalue(L, -2, 1);
}

}  // namespace luad
