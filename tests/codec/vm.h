// A plain Lua state with the codec in its globals, for tests.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <lua.hpp>
#include <string>
#include <string_view>

#include "luad/limits.h"
#include "runtime/codec/pack.h"

namespace luad::test {

// Beside the standard library and `json`, its Lua code has:
//
//   pack(v), pack_list(...)          The packed bytes. They raise the message of a refusal.
//   unpack(s), unpack_list(s)        They validate first, and raise likewise.
//   copy(v)                          Pack and Unpack, with channels.
//   channel(n), channel_number(c)    A stand-in for a channel.
//   same(a, b)                       Deep equality that tells 1 from 1.0, and 0.0 from -0.0.
//   hex(s), nest(depth)              The bytes of `s`; tables inside each other.
//   generator                        The module in generator.lua.
class Vm {
 public:
  explicit Vm(ValueLimits limits = {});
  ~Vm();
  Vm(const Vm&) = delete;
  Vm& operator=(const Vm&) = delete;

  // The results of a chunk, joined by ", ", or else its error without a position.
  std::string Run(std::string_view source);
  std::string Eval(std::string_view expression);

  void Set(const char* global, std::string_view bytes);

  // Has every poll call `handler`, which may raise. An empty one ends that.
  void OnPoll(std::function<void(lua_State*)> handler);

  // Refuses to allocate after `count` more allocations; a negative count never does.
  void FailAllocationsAfter(int64_t count) { allocations_left_ = count; }

  // The bytes in use after a full collection.
  size_t LiveBytes();

  [[nodiscard]] lua_State* state() const { return L_; }

 private:
  static Vm& Of(lua_State* L);
  static void* Allocate(void* vm, void* block, size_t old_size, size_t size);
  void OpenCodec();

  ValueLimits limits_;
  int64_t allocations_left_ = -1;
  size_t bytes_ = 0;
  luad_Control control_ = {};
  std::function<void(lua_State*)> on_poll_;
  lua_State* L_;
};

}  // namespace luad::test
