// What runs the requests of one namespace.
//
// Each has its own thread, connections, TLS sessions and answers of the resolver. So nothing that
// one namespace sends or receives can reach another or hold it up. The rules bound the namespaces.

#pragma once

#include <mutex>

#include "absl/container/flat_hash_set.h"
#include "luad/http.h"
#include "runtime/http/connections.h"
#include "runtime/http/loop.h"
#include "runtime/http/places.h"
#include "runtime/http/resolver.h"
#include "runtime/http/tls.h"

namespace luad::http {

// All that the engines of one client share.
struct Commons {
  explicit Commons(HttpOptions given) : options(std::move(given)) {}

  const HttpOptions options;
  const HttpLimits& limits = options.limits;
  Places requests{limits.requests, limits.namespace_share, limits.requests_per_script};
  Places kept_connections{limits.kept_connections, limits.namespace_share};
  Tls tls;
};

// Its functions are for any thread.
class Engine {
 public:
  explicit Engine(Commons& shared) : commons(shared) {}
  ~Engine();

  // Counts a request in flight, or names the limit that it would pass.
  absl::Status AddRequest(const Script* script);
  void RemoveRequest(const Script* script);

  // Sees to it that the script's own connections close when it ends.
  void CloseAtEnd(Script& script);

  Commons& commons;
  Loop loop;
  Resolver resolver{loop, commons.options.lookup};
  Connections connections{loop, commons.kept_connections, commons.limits.keep_alive};

 private:
  Places::Part requests_{commons.requests};
  std::mutex mutex_;
  absl::flat_hash_set<const Script*> owners_;
};

}  // namespace luad::http
