#include "runtime/vm/failure.h"

#include <fmt/format.h>

#include "absl/strings/str_replace.h"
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
  const std::string name = task.is_main() ? "the main task" : fmt::format("task {}", task.id());
  const uint64_t worker = task.instance().worker_number();
  return worker == 0 ? name : fmt::format("{} of worker {}", name, worker);
}

Failure CpuFailure(std::string_view who, Duration limit) {
  return {ErrorKind::kCpu,
          fmt::format("{} passed its CPU limit of {}", who, FormatDuration(limit))};
}

Failure TimeoutFailure(std::string_view who, Duration limit) {
  return {ErrorKind::kTimeout,
          fmt::format("{} passed its time limit of {}", who, FormatDuration(limit))};
}

void AddFrame(Failure& failure, std::string_view frame) {
  if (!failure.traceback.empty()) failure.traceback += '\n';
  failure.traceback += frame;
}

size_t Footprint(const Failure& failure) {
  constexpr size_t kBookkeeping = 256;
  return kBookkeeping + failure.message.size() + failure.traceback.size() +
         failure.packed_value.size();
}

std::string Report(std::string_view heading, const Failure& failure) {
  const std::string frames = failure.traceback.empty() ? "" : "\n" + failure.traceback;
  return fmt::format("{}: {}{}", heading, failure.message,
                     absl::StrReplaceAll(frames, {{"\n", "\n  "}}));
}

void PushError(lua_State* L, Failure& failure) {
  constexpr std::string_view kPackedNil = "\xc0";
  if (failure.packed_value.empty()) {
    lua_pushlstring(L, failure.message.data(), failure.message.size());
  } else if (failure.packed_value == kPackedNil) {
    lua_pushnil(L);
  } else {
    Value& value = Instance::Current(L).scratch();
    value = {.packed = std::move(failure.packed_value)};
    Unpack(L, value);
  }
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
  // A worker's error is raised again in another VM, whatever its type.
  const bool wanted = lua_istable(L, index) || instance.place() == Place::kWorker;
  const bool has_value = wanted && Pack(L, index, "error", instance.value_limits(), value);

  // Nothing raises from here on.
  Failure failure = {ErrorKind::kRuntime, Shortened(message), std::string(traceback)};
  if (has_value) {
    failure.packed_value = std::move(value.packed);
  } else if (wanted) {
    failure.message = Shortened(fmt::format("{} ({})", message, ToStringView(L, -1)));
  }
  return failure;
}

}  // namespace luad
