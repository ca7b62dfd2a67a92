#pragma once

#include <grpcpp/completion_queue.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/access/token.h"
#include "server/rpc/load.h"
#include "server/rpc/uploads.h"

namespace luad::server {

class GrpcCall;

// What a call needs of its server.
class CallOwner {
 public:
  virtual grpc::ServerCompletionQueue& queue() = 0;
  [[nodiscard]] virtual size_t message_bytes() const = 0;
  [[nodiscard]] virtual bool shutting_down() const = 0;
  // Runs `work` on the network thread. Any thread may call it.
  virtual void Post(std::function<void()> work) = 0;
  // Runs `work` on a thread where it may take long. Any thread may call it.
  virtual void PostAside(const std::string& name_space, std::function<void()> work) = 0;
  // Runs `work` after the events that are ready now.
  virtual void Defer(std::function<void()> work) = 0;
  // A write has ended. False if the next must be deferred: gRPC reads its sockets only when it has
  // no event ready, and a stream whose writes all end at once always has one.
  virtual bool CountWrite() = 0;
  // A unary call is about to send its reply.
  virtual void BeforeReply(const GrpcCall& call) = 0;

  struct Admission {
    Identity identity;
    std::shared_ptr<Load::Lease> lease;
  };
  // A client has made the call. An error refuses it.
  virtual absl::StatusOr<Admission> Admit(GrpcCall& call) = 0;
  // The call waits for its one request, and no longer does.
  virtual Uploads::Place AddUpload(Uploads::Upload& call) = 0;
  virtual void RemoveUpload(Uploads::Place place) = 0;
  // Nothing refers to the call any more.
  virtual void Destroy(GrpcCall& call) = 0;

 protected:
  ~CallOwner() = default;
};

}  // namespace luad::server
