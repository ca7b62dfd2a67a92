// What `bench` has measured.

#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "client/latency_histogram.h"

namespace luad::client {

struct Percentile {
  std::string_view name;
  unsigned thousandths;
};

inline constexpr std::array<Percentile, 5> kPercentiles = {
    {{"p50", 500}, {"p90", 900}, {"p99", 990}, {"p99.9", 999}, {"max", 1000}}};

struct LoadReport {
  struct Errors {
    uint64_t count = 0;
    std::string first_message;
  };

  // Those that were answered, with an error or without.
  [[nodiscard]] uint64_t calls() const { return latencies.count(); }
  [[nodiscard]] uint64_t failed_calls() const;
  [[nodiscard]] double calls_per_second() const;

  size_t in_flight = 0;
  std::chrono::duration<double> elapsed{};  // Until the last answer.
  LatencyHistogram latencies;
  std::map<std::string, Errors> errors;  // By kind.
  uint64_t unanswered = 0;
};

// Whole lines for people, safe on a terminal.
std::string DescribeLoad(const LoadReport& report);

}  // namespace luad::client
