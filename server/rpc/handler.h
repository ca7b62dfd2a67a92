// What a handler sees of an RPC. Nothing here needs gRPC's headers.
//
// One thread, "the network thread", makes every call to a Handler. Other calls wait meanwhile, so a
// handler must not block. The exception is work that is run aside, which a large request is: see
// Call::RunAside.

#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "luad/limits.h"
#include "server/access/token.h"
#include "server/rpc/scratch.h"

namespace luad::server {

// One RPC in progress. Its handler must end it exactly once, with Reply or Finish, also after an
// abort. From then on it must not be used, and functions that still wait to run are dropped.
//
// Only Post, Charge and Refund may be called from other threads. Sending from a runtime thread
// would cost more CPU for each call, since gRPC hands such writes on to yet another thread, and
// scripts would wait for it.
class Call {
 public:
  virtual ~Call() = default;

  // Who makes the call. It is empty for a method that needs no token.
  [[nodiscard]] virtual const Identity& identity() const = 0;

  // These end the call, after all that was written.
  virtual void Reply(const google::protobuf::Message& last) = 0;
  virtual void Finish(const absl::Status& status) = 0;

  // Runs `work` on the network thread, in the order of posting.
  virtual void Post(std::function<void()> work) = 0;

  // Runs `work` after `delay`. A call has one timer, which only `work` may set again.
  virtual void After(Duration delay, std::function<void()> work) = 0;

  // Queues a message on a stream of replies. Wait for OnWritten to go at the client's pace.
  virtual void Write(const google::protobuf::Message& message) = 0;
  // Another message or the end will follow the next without a wait, so they may leave together. A
  // system call for each small one would keep the network thread from its other clients.
  virtual void ExpectMore() {}

  // As Write, or with `last` as Reply, for a message that takes long to make. It keeps its place in
  // the order. `make` holds about `bytes`, and runs on another thread while the handler lives, or
  // not at all if the client has gone.
  using Maker = std::function<const google::protobuf::Message&(google::protobuf::Arena&)>;
  virtual void SendAside(size_t bytes, Maker make, bool last) = 0;

  // Runs `work` on a side thread, which takes the network thread's place for this call meanwhile:
  // `work` may use the call and the handler freely, and all else for them waits. If it is on that
  // thread already, `work` runs at once.
  virtual void RunAside(std::function<void()> work) = 0;

  // Counts memory that the handler holds for the client, up to the end of the call. Requests and
  // what was written are counted already. Past the limit, the call is cut off with an abort.
  virtual void Charge(size_t bytes) = 0;
  // The same for what the handler has yet to take: past the limit, it is an error and not counted.
  virtual absl::Status Reserve(size_t bytes) = 0;
  virtual void Refund(size_t bytes) = 0;
  // Keeps the call counted, with its bytes, for work that a client could leave behind by
  // cancelling.
  [[nodiscard]] virtual std::shared_ptr<void> KeepCounted() const = 0;

  // Asks for the next message of a stream of requests. The first one comes unasked.
  virtual void Read() = 0;

  // Whether the daemon has begun to shut down.
  [[nodiscard]] virtual bool ShuttingDown() const = 0;
};

// Why a call should end now. Only after kShutdown can the client still get an answer.
enum class Abort : uint8_t { kDeadline, kDisconnect, kEvicted, kOverload, kShutdown };

// Serves one call, which keeps it alive up to OnFinished.
class Handler {
 public:
  explicit Handler(Call& call) : call_(call) {}
  virtual ~Handler() = default;

  // An error ends the call with that status.
  virtual absl::Status OnRequestBytes(std::string_view bytes) = 0;
  // In place of a message of a stream of requests: there are no more.
  virtual void OnRequestsEnd() {}
  // Everything given to Write has been sent, or has been dropped because the client is gone.
  virtual void OnWritten() {}
  // May come a second time, after kShutdown.
  virtual void OnAbort(Abort /*why*/) {}
  // The last call. If `sent` is false, the client has certainly not seen how the call ended.
  virtual void OnFinished(bool /*sent*/) {}
  // Whether the call goes on when its token is revoked.
  [[nodiscard]] virtual bool OutlivesToken() const { return false; }

 protected:
  [[nodiscard]] Call& call() const { return call_; }

 private:
  Call& call_;
};

// Parses `bytes` into `request`, or names the field that keeps it from being read.
absl::Status ParseRequest(std::string_view bytes, google::protobuf::Message& request);

// `Base` is Handler, or a class derived from it that serves several kinds of request.
template <typename Request, typename Base = Handler>
class HandlerOf : public Base {
 public:
  using Base::Base;

  // `request` lasts for this call only, so its fields may be moved from. An error ends the call.
  virtual absl::Status OnRequest(Request& request) = 0;

  absl::Status OnRequestBytes(std::string_view bytes) final {
    Scratch<Request> request;
    const absl::Status parsed = ParseRequest(bytes, *request);
    return parsed.ok() ? OnRequest(*request) : OnUnreadable(parsed);
  }

  // In place of OnRequest, for a handler that cannot end its call at once.
  virtual absl::Status OnUnreadable(const absl::Status& why) { return why; }
};

// A method and what serves it. The descriptor tells which directions stream.
struct Route {
  const google::protobuf::MethodDescriptor* method;
  // The least that may call it. With kNone, it is also served while the daemon shuts down.
  Role role;
  std::function<std::shared_ptr<Handler>(Call&)> make_handler;
};

// Serves `method`, as in "luad.v1.Luad.Eval", with a new H(call, context...) for each call.
template <typename H, typename... Context>
Route MakeRoute(const std::string& method, Role role, Context... context) {
  return {google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(method), role,
          [context...](Call& call) { return std::make_shared<H>(call, context...); }};
}

}  // namespace luad::server
