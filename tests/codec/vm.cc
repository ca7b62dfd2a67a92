#include "tests/codec/vm.h"

#include <cstdlib>
#include <memory>
#include <new>
#include <stdexcept>
#include <utility>

#include "luad/packed.h"
#include "runtime/bindings/json.h"
#include "runtime/codec/shape.h"

namespace luad::test {
namespace {

constexpr std::string_view kPrelude = R"lua(
  function same(a, b)
    if type(a) ~= type(b) then return false end
    if type(a) == "number" then return ("%q"):format(a) == ("%q"):format(b) end
    if type(a) ~= "table" then return a == b end
    for key, item in next, a do
      if not same(item, rawget(b, key)) then return false end
    end
    for key in next, b do
      if rawget(a, key) == nil then return false end
    end
    return true
  end

  function hex(s)
    return (s:gsub(".", function(c) return ("%02x"):format(c:byte()) end))
  end

  generator = dofile(folder .. "/generator.lua")
  nest = generator.nest
)lua";

// Pushes a userdata that owns a new T.
template <typename T>
T& PushOwned(lua_State* L, const char* name) {
  void* memory = lua_newuserdatauv(L, sizeof(T), 0);
  luaL_setmetatable(L, name);
  return *new (memory) T();
}

template <typename T>
void OpenOwned(lua_State* L, const char* name) {
  luaL_newmetatable(L, name);
  lua_pushcfunction(L, [](lua_State* L) {
    std::destroy_at(static_cast<T*>(lua_touserdata(L, 1)));
    return 0;
  });
  lua_setfield(L, -2, "__gc");
  lua_pop(L, 1);
}

// The codec only copies the pointer, so it may point to a number.
using ChannelPointer = std::shared_ptr<Channel>;

const ChannelCodec kChannels = {
    .to =
        [](lua_State* L, int index) {
          return static_cast<const ChannelPointer*>(luaL_testudata(L, index, "channel"));
        },
    .push =
        [](lua_State* L, const ChannelPointer& channel) {
          PushOwned<ChannelPointer>(L, "channel") = channel;
        },
};

int NewChannel(lua_State* L) {
  const lua_Integer number = luaL_checkinteger(L, 1);
  auto& channel = PushOwned<ChannelPointer>(L, "channel");
  channel = std::reinterpret_pointer_cast<Channel>(std::make_shared<lua_Integer>(number));
  return 1;
}

int ChannelNumber(lua_State* L) {
  lua_pushinteger(L, *std::reinterpret_pointer_cast<lua_Integer>(*kChannels.to(L, 1)));
  return 1;
}

const ValueLimits& LimitsOf(lua_State* L) {
  return *static_cast<ValueLimits*>(lua_touserdata(L, lua_upvalueindex(1)));
}

// Puts a Value below the arguments.
Value& InsertValue(lua_State* L) {
  auto& value = PushOwned<Value>(L, "value");
  lua_insert(L, 1);
  return value;
}

template <bool kList>
int PackToString(lua_State* L) {
  Value& value = InsertValue(L);
  const int top = lua_gettop(L);
  const bool ok = kList ? PackList(L, 2, "result", LimitsOf(L), value)
                        : Pack(L, 2, "value", LimitsOf(L), value);
  if (lua_gettop(L) != (ok ? top : top + 1)) return luaL_error(L, "packing left the stack uneven");
  if (!ok) return lua_error(L);
  lua_pushlstring(L, value.packed.data(), value.packed.size());
  return 1;
}

template <bool kList>
int UnpackFromString(lua_State* L) {
  Value& value = InsertValue(L);
  value.packed.assign(lua_tostring(L, 2), lua_rawlen(L, 2));
  auto& refusal = PushOwned<Value>(L, "value").packed;
  refusal = std::string((kList ? ValidatePackedList(value.packed, "argument", LimitsOf(L))
                               : ValidatePacked(value.packed, "value", LimitsOf(L)))
                            .message());
  if (!refusal.empty()) return luaL_error(L, "%s", refusal.c_str());
  if (kList) return UnpackList(L, value);
  Unpack(L, value);
  return 1;
}

int Copy(lua_State* L) {
  Value& value = InsertValue(L);
  if (!Pack(L, 2, "value", LimitsOf(L), value, &kChannels)) return lua_error(L);
  Unpack(L, value, &kChannels);
  return 1;
}

}  // namespace

Vm::Vm(ValueLimits limits) : limits_(limits), L_(lua_newstate(Allocate, this)) {
  control_.running = L_;
  control_.poll = [](lua_State* L) { Of(L).on_poll_(L); };
  luad_control(L_) = &control_;
  luaL_openlibs(L_);
  OpenCodec();
  Set("folder", LUAD_SOURCE_DIR "/tests/codec");
  if (const std::string error = Run(kPrelude); !error.empty()) throw std::runtime_error(error);
}

Vm::~Vm() { lua_close(L_); }

void Vm::OpenCodec() {
  OpenShapes(L_);
  OpenOwned<Value>(L_, "value");
  OpenOwned<ChannelPointer>(L_, "channel");
  PushJsonModule(L_, limits_);
  lua_setglobal(L_, "json");
  for (const luaL_Reg& entry : {luaL_Reg{"pack", PackToString<false>},
                                {"pack_list", PackToString<true>},
                                {"unpack", UnpackFromString<false>},
                                {"unpack_list", UnpackFromString<true>},
                                {"copy", Copy},
                                {"channel", NewChannel},
                                {"channel_number", ChannelNumber}}) {
    lua_pushlightuserdata(L_, &limits_);
    lua_pushcclosure(L_, entry.func, 1);
    lua_setglobal(L_, entry.name);
  }
}

std::string Vm::Run(std::string_view source) {
  if (luaL_loadbuffer(L_, source.data(), source.size(), "=t") == LUA_OK) {
    lua_pcall(L_, 0, LUA_MULTRET, 0);
  }
  std::string text;
  for (int i = 1; i <= lua_gettop(L_); ++i) {
    if (i > 1) text += ", ";
    size_t size = 0;
    const char* data = luaL_tolstring(L_, i, &size);
    text.append(data, size);
    lua_pop(L_, 1);
  }
  lua_settop(L_, 0);
  return text.starts_with("t:") ? text.substr(text.find(' ') + 1) : text;
}

std::string Vm::Eval(std::string_view expression) {
  return Run("return " + std::string(expression));
}

void Vm::Set(const char* global, std::string_view bytes) {
  lua_pushlstring(L_, bytes.data(), bytes.size());
  lua_setglobal(L_, global);
}

void Vm::OnPoll(std::function<void(lua_State*)> handler) {
  on_poll_ = std::move(handler);
  control_.pending = on_poll_ ? 1 : 0;
}

size_t Vm::LiveBytes() {
  // The first collection only runs the finalizers.
  lua_gc(L_, LUA_GCCOLLECT);
  lua_gc(L_, LUA_GCCOLLECT);
  return bytes_;
}

Vm& Vm::Of(lua_State* L) {
  void* vm = nullptr;
  lua_getallocf(L, &vm);
  return *static_cast<Vm*>(vm);
}

void* Vm::Allocate(void* vm, void* block, size_t old_size, size_t size) {
  Vm& self = *static_cast<Vm*>(vm);
  if (block == nullptr) old_size = 0;
  if (size > old_size) {
    if (self.allocations_left_ == 0) return nullptr;
    --self.allocations_left_;
  }
  self.bytes_ += size - old_size;
  if (size > 0) return std::realloc(block, size);
  std::free(block);
  return nullptr;
}

}  // namespace luad::test
