// A gRPC client for tests, which keeps gRPC's headers to one file and can send any bytes.

#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "tests/support/process.h"

namespace luad::test {

// A connection that the first of its calls makes, and that lasts as long as this and they do.
struct SharedConnection {
  std::shared_ptr<void> channel;
};

struct CallOptions {
  std::string authorization = {};  // The header. Empty: none.
  std::chrono::milliseconds deadline = kPatience;
  std::multimap<std::string, std::string> headers = {};
  // For an address that starts with "tls://", in PEM: whom to trust, and the client's own, if any.
  std::string authority = {};
  std::string certificate = {};
  std::string key = {};
  std::shared_ptr<SharedConnection> connection = {};  // Null: the call has one of its own.
};

// One call of any kind. Destroying it cancels it.
class RpcCall {
 public:
  // `method` is as in "luad.v1.Luad/Eval".
  RpcCall(const std::string& address, const std::string& method, const CallOptions& options);
  RpcCall(RpcCall&& other) noexcept;
  ~RpcCall();

  void Write(const std::string& message);
  void EndWrites();
  // The next reply, or nothing at the end.
  std::optional<std::string> Read();
  void Cancel();
  // Skips the remaining replies.
  absl::Status Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace luad::test
