#include "runtime/vm/failure.h"

#include <fmt/format.h>

#include "runtime/codec/pack.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

// Returns the text for the error that is its argument.
int ErrorText(lua_State* L) {
  if (lua_istable(L, 1) && luaL_getmetafield(L, 1, "__tostring") == LUA_TNIL) {
    lua_pushliteral(L, "message");
    if (lua_rawget(L, 1) != LUA_TSTRING) lua_pushliteral(L, "(error object is a table value)");
  } else {
    luaL_tolstring(L, 1, nullptr);
  }
  return 1;
}

}  // namespace

std::string Shortened(std::string_view text) {
  constexpr std::string_view kNote = "... (cut)";
  if (text.size() <= kMaxTextBytes) return std::string(text);
  return fmt::format("{}{}", Utf8Prefix(text, kMaxTextBytes - kNote.size()), kNote);
}

int RaiseHere(lua_State* L) {
  luaL_where(L, 1);
  lua_insert(L, -2);
  lua_concat(L, 2);
  return lua_error(L);
}

std::string TaskName(const Task& task) {
  return task.is_main() ? "the main task" : fmt::format("task {}", task.id());
}

Failure DescribeError(lua_State* L, int index, std::string_view traceback) {
  Instance& instance = Instance::Current(L);
  lua_pushcfunction(L, ErrorText);
  lua_pushvalue(L, index);
  const int status = lua_pcall(L, 1, 1, 0);
  instance.task().AfterProtectedCall(L, /*began_unwinding=*/false);
  if (status != LUA_OK) lua_pushliteral(L, "(error object whose __tostring failed)");
  const std::string_view message = ToStringView(L, -1);

  Value& value = instance.scratch();
  const bool has_value =
      lua_istable(L, index) && Pack(L, index, "error", instance.value_limits(), value);

  // Nothing raises from here on.
  Failure failure = {ErrorKind::kRuntime, Shortened(message), std::string(traceback)};
  if (has_value) failure.packed_value = std::move(value.packed);
  return failure;
}

}  // namespace luad
