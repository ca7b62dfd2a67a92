#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lua.hpp>
#include <memory>
#include <random>
#include <string>

#include "absl/status/statusor.h"

namespace luad::client {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The message of an error, or "OK".
inline std::string ErrorOf(const absl::Status& status) {
  return status.ok() ? "OK" : std::string(status.message());
}

template <typename Value>
std::string ErrorOf(const absl::StatusOr<Value>& result) {
  return ErrorOf(result.status());
}

// The same cases on every run.
class Random {
 public:
  uint64_t Bits() { return engine_(); }
  size_t Below(size_t limit) { return Bits() % limit; }

  template <typename List>
  auto Pick(const List& list) {
    return list[Below(list.size())];
  }

  std::string Bytes(size_t max_size) {
    std::string bytes(Below(max_size + 1), '\0');
    for (char& byte : bytes) byte = static_cast<char>(Bits());
    return bytes;
  }

 private:
  std::mt19937_64 engine_{7070};
};

// Lua itself is the judge of what is valid Lua.
using LuaState = std::unique_ptr<lua_State, decltype(&lua_close)>;
inline LuaState NewLuaState() { return {luaL_newstate(), lua_close}; }

}  // namespace luad::client
