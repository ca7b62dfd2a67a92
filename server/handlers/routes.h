// Every method that the daemon serves.

#pragma once

#include <vector>

#include "luad/runtime.h"
#include "server/limits.h"
#include "server/rpc/handler.h"

namespace luad::server {

// What handlers work with. It outlives them all.
struct Host {
  Runtime& runtime;
  RpcLimits limits;
  ValueLimits value_limits;
};

Route EvalRoute(const Host* host);
Route RunRoute(const Host* host);
Route CheckRoute(const Host* host);
Route SendRoute(const Host* host);
Route ReceiveRoute(const Host* host);
Route HealthCheckRoute();
Route HealthWatchRoute();

inline std::vector<Route> AllRoutes(const Host* host) {
  return {EvalRoute(host),    RunRoute(host),     CheckRoute(host),  SendRoute(host),
          ReceiveRoute(host), HealthCheckRoute(), HealthWatchRoute()};
}

}  // namespace luad::server
