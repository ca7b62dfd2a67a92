#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "server/file.h"
#include "server/rpc/connections.h"

namespace luad::server {

// gRPC sends each reply by itself, and a packet costs both ends more than all else in a small call.
// So of the replies that are ready together, those after a connection's first share packets.
class Corks {
 public:
  explicit Corks(Connections& connections) : connections_(connections) {}

  // A reply to `peer` is about to be sent. It may be held back until Release.
  void BeforeReply(const std::string& peer);
  void Release();

 private:
  Connections& connections_;
  absl::flat_hash_map<size_t, std::optional<File>> by_hash_of_peer_;
  size_t replies_ = 0;
};

}  // namespace luad::server
