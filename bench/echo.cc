// The floor for unary calls: an Eval that gives back its arguments, with no Lua and no checks, on
// one completion-queue thread. It serves until it is killed.

#include <cstdio>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "grpcpp/grpcpp.h"
#include "luad/v1/luad.grpc.pb.h"

namespace luad::bench {
namespace {

// More than any row has in flight, so that no call waits to be accepted.
constexpr int kAcceptedAtOnce = 256;

// One call, owned by the completion queue while an operation is pending.
class Call {
 public:
  static void Accept(v1::Luad::AsyncService& service, grpc::ServerCompletionQueue& queue) {
    auto* call = new Call;
    service.RequestEval(&call->context_, &call->request_, &call->writer_, &queue, &queue, call);
  }

  [[nodiscard]] bool answered() const { return answered_; }

  void Answer() {
    answered_ = true;
    v1::EvalResponse response;
    response.mutable_results()->Swap(request_.mutable_args());
    writer_.Finish(response, grpc::Status::OK, this);
  }

 private:
  grpc::ServerContext context_;
  v1::ScriptRequest request_;
  grpc::ServerAsyncResponseWriter<v1::EvalResponse> writer_{&context_};
  bool answered_ = false;
};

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

  for (int i = 0; i < kAcceptedAtOnce; ++i) Call::Accept(service, *queue);
  std::fprintf(stderr, "listening on 127.0.0.1:%d\n", port);

  void* tag = nullptr;
  bool ok = false;
  while (queue->Next(&tag, &ok)) {
    auto* call = static_cast<Call*>(tag);
    if (ok && !call->answered()) {
      Call::Accept(service, *queue);
      call->Answer();
    } else {
      delete call;
    }
  }
  return 0;
}

}  // namespace
}  // namespace luad::bench

int main() { return luad::bench::Serve(); }
