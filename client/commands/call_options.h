#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/commands/command.h"

namespace luad::client {

// What `call` and `bench` have in common: the call, and how many to have in flight.
class CallOptions {
 public:
  void Declare(CommandLine& line);

  // Checks all the options, and reads the files that the VALUEs name.
  [[nodiscard]] absl::StatusOr<v1::CallRequest> Request() const;

  [[nodiscard]] bool has_values() const { return !values_.empty(); }
  [[nodiscard]] bool has_in_flight() const { return in_flight_.has_value(); }
  [[nodiscard]] size_t in_flight() const { return in_flight_.value_or(BatchLimits().calls); }
  [[nodiscard]] bool json() const { return json_; }

 private:
  std::string service_;
  std::string function_;
  std::vector<std::string> values_;
  std::optional<std::chrono::nanoseconds> timeout_;
  std::optional<uint32_t> in_flight_;
  bool json_ = false;
};

}  // namespace luad::client
