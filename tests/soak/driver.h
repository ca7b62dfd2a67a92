#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <string_view>

#include "client/client.h"

namespace luad::soak {

// One client of the soak, for one thread. Each operation checks what it gets, and throws if that
// is wrong. Its services, keys and channels are its own, so the seed decides every result.
class Driver {
 public:
  struct Operation {
    std::string_view name;
    int weight;
    void (Driver::*run)();
  };
  static std::span<const Operation> Operations();

  // `owner` has the daemon's own token and names the namespace. `url` echoes what is posted to it.
  Driver(client::ClientOptions owner, std::string name, std::string url, uint64_t seed);

  // An index into Operations(), drawn by their weights.
  size_t Draw();
  // Removes what the driver has left in the daemon.
  void Leave();

 private:
  void Eval();
  void LargeValues();
  void ReadStream();
  void AbandonStream();
  void Call();
  void CallStream();
  void Deploy();
  void Job();
  void CancelJob();
  void Store();
  void Channel();
  void Workers();
  void Children();
  void Runaway();
  void Repl();
  void Token();
  void Http();

  int Between(int least, int most);
  // Runs `source`, which must succeed with one number.
  double Compute(const std::string& source);
  [[nodiscard]] v1::CallRequest CallWith(int argument) const;

  client::ClientOptions options_;
  std::unique_ptr<client::Client> client_;
  const std::string name_;
  const std::string url_;
  std::mt19937_64 random_;
  int factor_ = 0;  // What the current version of the service multiplies by.
  int stored_count_ = 0;
};

}  // namespace luad::soak
