#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "luad/limits.h"
#include "server/access/tls_files.h"
#include "server/address.h"
#include "server/limits.h"
#include "server/rpc/handler.h"

namespace luad::server {

class Gate;

struct RpcOptions {
  std::vector<Address> addresses = {};
  // For every address but the unix sockets. The caller must have checked the files.
  TlsFiles tls = {};
  std::vector<Route> routes = {};
  // Judges calls. It must outlive the server.
  Gate* gate = nullptr;
  // The most that one message may be, in either direction.
  size_t message_bytes = 0;
  LoadLimits load = {};
  // Runs on the network thread when a call is gone, or a stream has been written to.
  std::function<void()> after_work = [] {};
  // What each of the server's threads runs after Tidy.
  std::function<void()> tidy = [] {};
};

// Serves routes over gRPC. It owns the network thread.
class RpcServer {
 public:
  // Takes the addresses. Calls wait until Start, which must follow.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Listen(RpcOptions options);
  virtual void Start() = 0;

  // Stop must have returned.
  virtual ~RpcServer() = default;

  // With their real ports.
  [[nodiscard]] virtual std::vector<Address> addresses() const = 0;

  // Has the server's threads give freed memory back. It may be called when Post may.
  virtual void Tidy() = 0;

  // Runs `work` on the network thread, in one order with Call::Post. Any thread may call it, up to
  // the start of Stop.
  virtual void Post(std::function<void()> work) = 0;

  // Ends each open call of a stored token with UNAUTHENTICATED and `why`, which must be plain
  // ASCII. It is for the network thread.
  virtual void Evict(const Token& token, const char* why) = 0;

  // Refuses new calls and aborts those in progress. Call it once, before Stop.
  virtual void BeginShutdown() = 0;

  // Gives clients `grace` to take their last replies, then cuts them off. Returns when every
  // handler is gone, and gRPC can delay that for as long as a client's socket stays full.
  virtual void Stop(Duration grace) = 0;
};

}  // namespace luad::server
