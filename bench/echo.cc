// The floor for unary calls: an Eval and a Call that give back their arguments, with no Lua and no
// checks, on one completion-queue thread. It serves until it is killed.

#include <cstdio>
#include <memory>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "grpcpp/grpcpp.h"
#include "luad/v1/luad.grpc.pb.h"

namespace luad::bench {
namespace {

// More than any row has in flight, so that no call waits to be accepted.
constexpr int kAcceptedAtOnce = 256;

// One call, owned by the completion queue while an operation is pending.
class Pending {
 public:
  virtual ~Pending() = default;
  virtual void Proceed(bool ok) = 0;
};

// `kRequest` is the service's function that asks for a call of the method.
template <typename Request, typename Response, auto kRequest>
class Echo final : public Pending {
 public:
  Echo(v1::Luad::AsyncService& service, grpc::ServerCompletionQueue& queue)
      : service_(service), queue_(queue) {
    (service.*kRequest)(&context_, &request_, &writer_, &queue, &queue, this);
  }

  void Proceed(bool ok) override {
    if (!ok || std::exchange(answered_, true)) {
      delete this;
      return;
    }
    new Echo(service_, queue_);
    Response response;
    response.mutable_results()->Swap(request_.mutable_args());
    writer_.Finish(response, grpc::Status::OK, this);
  }

 private:
  v1::Luad::AsyncService& service_;
  grpc::ServerCompletionQueue& queue_;
  grpc::ServerContext context_;
  Request request_;
  grpc::ServerAsyncResponseWriter<Response> writer_{&context_};
  bool answered_ = false;
};

using EvalEcho = Echo<v1::ScriptRequest, v1::EvalResponse, &v1::Luad::AsyncService::RequestEval>;
using CallEcho = Echo<v1::CallRequest, v1::CallResponse, &v1::Luad::AsyncService::RequestCall>;

int Serve() {
  // As in the daemon: Debian's Abseil has this on, at a cost.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);

  v1::Luad::AsyncService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.RegisterService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  if (server == nullptr) return 1;

  for (int i = 0; i < kAcceptedAtOnce; ++i) {
    new EvalEcho(service, *queue);
    new CallEcho(service, *queue);
  }
  std::fprintf(stderr, "listening on 127.0.0.1:%d\n", port);

  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) static_cast<Pending*>(tag)->Proceed(ok);
  return 0;
}

}  // namespace
}  // namespace luad::bench

int main() { return luad::bench::Serve(); }
