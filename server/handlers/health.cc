// The standard health service. gRPC's own is not used: reflection cannot describe it, and it starts
// threads that poll our sockets beside the network thread.

#include "grpc/health/v1/health.pb.h"
#include "server/handlers/routes.h"

namespace luad::server {
namespace {

using Request = grpc::health::v1::HealthCheckRequest;
using Response = grpc::health::v1::HealthCheckResponse;

bool IsOurs(const Request& request) {
  return request.service().empty() || request.service() == "luad.v1.Luad";
}

Response Health(bool ours, const Call& call) {
  Response response;
  response.set_status(!ours                 ? Response::SERVICE_UNKNOWN
                      : call.ShuttingDown() ? Response::NOT_SERVING
                                            : Response::SERVING);
  return response;
}

class HealthCheckHandler final : public HandlerOf<Request> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(Request& request) override {
    if (!IsOurs(request)) return absl::NotFoundError("unknown service");
    call().Reply(Health(true, call()));
    return absl::OkStatus();
  }
};

class HealthWatchHandler final : public HandlerOf<Request> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(Request& request) override {
    ours_ = IsOurs(request);
    const Response health = Health(ours_, call());
    call().ShuttingDown() ? call().Reply(health) : call().Write(health);
    return absl::OkStatus();
  }

  void OnAbort(Abort /*why*/) override { call().Reply(Health(ours_, call())); }

 private:
  bool ours_ = false;
};

}  // namespace

Route HealthCheckRoute() {
  return MakeRoute<HealthCheckHandler>("grpc.health.v1.Health.Check", Role::kNone);
}

Route HealthWatchRoute() {
  return MakeRoute<HealthWatchHandler>("grpc.health.v1.Health.Watch", Role::kNone);
}

}  // namespace luad::server
