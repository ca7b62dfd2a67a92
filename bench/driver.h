// What the programs that make calls share.

#pragma once

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>

#include "client/client.h"
#include "fmt/core.h"

namespace luad::bench {

[[noreturn]] inline void Fail(std::string_view problem) {
  fmt::print(stderr, "{}\n", problem);
  std::_Exit(1);  // Other threads may be in the middle of calls.
}

template <typename T>
T OrFail(absl::StatusOr<T> result) {
  if (!result.ok()) Fail(result.status().ToString());
  return *std::move(result);
}

inline std::unique_ptr<client::Client> Connect() {
  const char* address = std::getenv("LUAD_ADDR");
  const char* token = std::getenv("LUAD_TOKEN");
  if (address == nullptr || token == nullptr) Fail("LUAD_ADDR and LUAD_TOKEN must be set");
  return OrFail(client::Client::Create({.address = address, .token = token}));
}

}  // namespace luad::bench
