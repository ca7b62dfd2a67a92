#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "luad/limits.h"
#include "server/rpc/handler.h"

namespace luad::server {

struct RpcOptions {
  // "IP:PORT" or "unix:PATH". The caller must have checked that no live socket is at a PATH,
  // because gRPC replaces it.
  std::vector<std::string> addresses;
  std::vector<Route> routes;
  // Judges a call's `authorization` header, which is empty if there is none.
  std::function<absl::Status(std::string_view)> authorize;
  // The most that one message may be, in either direction.
  size_t message_bytes = 0;
};

// Serves routes, and reflection, over gRPC. It owns the network thread.
class RpcServer {
 public:
  // Takes the addresses. Calls wait until Start, which must follow.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Listen(RpcOptions options);
  virtual void Start() = 0;

  // Stop must have returned.
  virtual ~RpcServer() = default;

  // The real port of each of the options' addresses that has one.
  [[nodiscard]] virtual const std::vector<int>& ports() const = 0;

  // Refuses new calls and aborts those in progress. Call it once, before Stop.
  virtual void BeginShutdown() = 0;

  // Gives clients `grace` to take their last replies, then cuts them off. Returns when every
  // handler is gone, and gRPC can delay that for as long as a client's socket stays full.
  virtual void Stop(Duration grace) = 0;
};

}  // namespace luad::server
