#include "runtime/bindings/output.h"

#include <array>
#include <cmath>

#include "runtime/codec/pack.h"
#include "runtime/vm/failure.h"
#include "runtime/vm/instance.h"

namespace luad {
namespace {

// All of the script's code runs here, before the scratch buffer is used.
void ConvertArguments(lua_State* L) {
  for (int i = 1; i <= lua_gettop(L); ++i) {
    luad_poll(L);
    luaL_tolstring(L, i, nullptr);
    lua_replace(L, i);
  }
}

// Writes the arguments, which are strings: at once if they are short, and otherwise in pieces.
void WriteArguments(lua_State* L, std::string_view separator, std::string_view ending) {
  Instance& instance = Instance::Current(L);
  std::string& piece = instance.scratch().packed;
  piece.clear();
  const auto flush = [&] {
    instance.Tell(L, [&piece](ScriptObserver& observer) { return observer.OnOutput(piece); });
    piece.clear();
    luad_poll(L);
  };
  const auto write = [&](std::string_view text) {
    if (!piece.empty() && piece.size() + text.size() > kMaxTextBytes) flush();
    while (text.size() > kMaxTextBytes) {
      piece = Utf8Prefix(text, kMaxTextBytes);
      text.remove_prefix(piece.size());
      flush();
    }
    piece += text;
  };
  for (int i = 1; i <= lua_gettop(L); ++i) {
    luad_poll(L);
    if (i > 1) write(separator);
    write(ToStringView(L, i));
  }
  write(ending);
  if (!piece.empty()) flush();
}

int Write(lua_State* L) {
  for (int i = 1; i <= lua_gettop(L); ++i) {
    luad_poll(L);
    // Stock io.write leaves off the ".0" that tostring gives a whole float.
    if (lua_type(L, i) == LUA_TNUMBER && !lua_isinteger(L, i)) {
      std::array<char, 64> digits{};
      lua_number2str(digits.data(), digits.size(), lua_tonumber(L, i));
      lua_pushstring(L, digits.data());
      lua_replace(L, i);
    }
    luaL_checkstring(L, i);
  }
  WriteArguments(L, "", "");
  lua_pushboolean(L, true);
  return 1;
}

int LogArguments(lua_State* L, LogLevel level, std::string_view separator) {
  Instance& instance = Instance::Current(L);
  std::string& line = instance.scratch().packed;
  line.clear();
  for (int i = 1; i <= lua_gettop(L) && line.size() <= kMaxTextBytes; ++i) {
    luad_poll(L);
    if (i > 1) line += separator;
    line += ToStringView(L, i).substr(0, kMaxTextBytes + 1);
  }
  if (line.size() > kMaxTextBytes) line = Shortened(line);
  instance.Tell(L, [&](ScriptObserver& observer) { return observer.OnLog(level, line); });
  return 0;
}

template <LogLevel kLevel>
int Log(lua_State* L) {
  ConvertArguments(L);
  return LogArguments(L, kLevel, " ");
}

double CheckAmount(lua_State* L, int index) {
  const double amount = luaL_checknumber(L, index);
  luaL_argcheck(L, std::isfinite(amount) && amount >= 0, index,
                "a finite number from 0 up expected");
  return amount;
}

constexpr luaL_Reg kIo[] = {{"write", Write}, {}};
constexpr luaL_Reg kLog[] = {{"debug", Log<LogLevel::kDebug>},
                             {"info", Log<LogLevel::kInfo>},
                             {"warn", Log<LogLevel::kWarn>},
                             {"error", Log<LogLevel::kError>},
                             {}};

}  // namespace

int Print(lua_State* L) {
  ConvertArguments(L);
  WriteArguments(L, "\t", "\n");
  return 0;
}

int Warn(lua_State* L) {
  luaL_checkstring(L, 1);
  for (int i = 2; i <= lua_gettop(L); ++i) {
    luad_poll(L);
    luaL_checkstring(L, i);
  }
  const bool is_control = lua_gettop(L) == 1 && ToStringView(L, 1).starts_with('@');
  return is_control ? 0 : LogArguments(L, LogLevel::kWarn, "");
}

int Emit(lua_State* L) {
  luaL_argcheck(L, !lua_isnoneornil(L, 1), 1, "nil cannot be sent");
  Instance& instance = Instance::Current(L);
  Value& value = instance.scratch();
  if (!Pack(L, 1, "value", instance.value_limits(), value)) return RaiseHere(L);
  instance.Tell(L, [&value](ScriptObserver& observer) { return observer.OnEmit(value.packed); });
  return 0;
}

int Progress(lua_State* L) {
  const double done = CheckAmount(L, 1);
  const double total = lua_isnoneornil(L, 2) ? 0 : CheckAmount(L, 2);
  Instance::Current(L).script().Tell([=](ScriptObserver& observer) {
    observer.OnProgress(done, total);
    return Flow::kContinue;
  });
  return 0;
}

void PushIoModule(lua_State* L) { luaL_newlib(L, kIo); }

void PushLogModule(lua_State* L) { luaL_newlib(L, kLog); }

}  // namespace luad
