// Every method that the daemon serves.

#pragma once

#include <vector>

#include "luad/runtime.h"
#include "server/limits.h"
#include "server/rpc/handler.h"

namespace luad::server {

class Directory;
class Jobs;
class Keeper;
class Services;
class Tokens;

// What handlers work with. It outlives them all.
struct Host {
  Runtime& runtime;
  RpcLimits limits;
  RuntimeLimits shared;
  Keeper& keeper;
  // These are for the keeper's thread.
  Jobs& jobs;
  Services& services;
  Directory& directory;
  Tokens& tokens;
};

Route EvalRoute(const Host* host);
Route RunRoute(const Host* host);
Route CheckRoute(const Host* host);
Route SendRoute(const Host* host);
Route ReceiveRoute(const Host* host);
Route DeployRoute(const Host* host);
Route UndeployRoute(const Host* host);
Route ListServicesRoute(const Host* host);
Route CallRoute(const Host* host);
Route CallStreamRoute(const Host* host);
Route SubmitRoute(const Host* host);
Route GetRoute(const Host* host);
Route WaitRoute(const Host* host);
Route WatchRoute(const Host* host);
Route CancelRoute(const Host* host);
Route ListRoute(const Host* host);
Route InspectRoute(const Host* host);
Route ReplRoute(const Host* host);
Route CreateTokenRoute(const Host* host);
Route ListTokensRoute(const Host* host);
Route RevokeTokenRoute(const Host* host);
Route HealthCheckRoute();
Route HealthWatchRoute();
Route ReflectionRoute(const std::string& version);

inline std::vector<Route> AllRoutes(const Host* host) {
  return {EvalRoute(host),           RunRoute(host),          CheckRoute(host),
          SendRoute(host),           ReceiveRoute(host),      DeployRoute(host),
          UndeployRoute(host),       ListServicesRoute(host), CallRoute(host),
          CallStreamRoute(host),     SubmitRoute(host),       GetRoute(host),
          WaitRoute(host),           WatchRoute(host),        CancelRoute(host),
          ListRoute(host),           InspectRoute(host),      ReplRoute(host),
          CreateTokenRoute(host),    ListTokensRoute(host),   RevokeTokenRoute(host),
          HealthCheckRoute(),        HealthWatchRoute(),      ReflectionRoute("v1"),
          ReflectionRoute("v1alpha")};
}

}  // namespace luad::server
