// What the tests of every boundary share: a real daemon, samples, and the rules of docs/values.md.

#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "client/client.h"
#include "tests/codec/tree.h"
#include "tests/codec/vm.h"
#include "tests/support/daemon.h"

namespace luad::test {

using PlainValue = google::protobuf::Value;

// generator.sample(seed), which a script in the daemon can make as well.
struct Sample {
  int seed;
  std::string packed;
  Tree tree;
};

// A value in the text of Describe. Throws unless it is valid.
std::string DescribePacked(std::string_view packed);
// The same for each item of a list.
std::vector<std::string> DescribeEach(std::string_view packed_list);
// A number is a float here.
std::string DescribePlain(const PlainValue& plain);

// A key as JSON and the plain form write it, or nothing if they cannot.
std::optional<std::string> KeyAsText(const Tree& key);
// The plain form of a value, or nothing if that form cannot hold it.
std::optional<PlainValue> ToPlain(const Tree& tree);
// What Lua gets for a plain value, or nothing if it must be refused.
std::optional<Tree> FromPlain(const PlainValue& plain);

template <typename T>
T Must(absl::StatusOr<T> reply) {
  if (!reply.ok()) throw std::runtime_error(reply.status().ToString());
  return *std::move(reply);
}

// The daemon's scripts can require "generator".
class BoundaryTest : public testing::Test {
 protected:
  static constexpr int kSamples = 120;

  BoundaryTest();

  void RestartDaemon();
  // Gives the packed results, or throws.
  [[nodiscard]] std::string Eval(const std::string& source) const;

  Vm vm;
  std::vector<Sample> samples;  // With the seeds from 1 to kSamples.
  Daemon daemon;
  std::unique_ptr<client::Client> client;

 private:
  void Connect();
};

}  // namespace luad::test
