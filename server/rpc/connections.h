#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "luad/limits.h"
#include "server/file.h"
#include "server/state/tally.h"

namespace luad::server {

// The clients' sockets, which gRPC owns and closes without a word. A connection is a stranger until
// a call on it shows a token, and then counts for that call's namespace. Strangers give way to new
// connections, so they cannot keep anybody out.
//
// A `peer` is gRPC's name for a call's client. It does not tell unix sockets apart, so those count
// as one namespace from the start. Any thread may use this.
class Connections {
 public:
  Connections(size_t most, NamespaceShare share) : most_(most), share_(share) {}

  // Notes a socket that was just accepted. False if there is no room for it.
  bool Add(int socket);
  // A socket has had input. Closes the strangers that have sent most, while all of them together
  // have sent too much: gRPC reads a message to its end, whatever the limit on its size.
  // Returns whether to report this socket again.
  bool Weigh(int socket);

  // A call has come from `peer`, with a token unless `name_space` is empty. RESOURCE_EXHAUSTED if
  // the peer is a stranger, and the namespace has its share of connections.
  absl::Status OnCall(const std::string& peer, const std::string& name_space);
  // Closes the TCP connections that have had no call in the last kIdleChecks of these checks. The
  // `busy` peers have one now. Returns whether any TCP connection is left.
  bool CloseIdle(const absl::flat_hash_set<std::string>& busy);
  static constexpr int kIdleChecks = 4;
  // How much has been read from `peer`, or 0 if that is not known.
  size_t BytesRead(const std::string& peer);
  // A descriptor of our own for the peer's socket. It is not ok if that is not known.
  File Open(const std::string& peer);

 private:
  using Clock = std::chrono::steady_clock;

  struct Connection {
    int socket;
    ino_t inode;  // Tells it from a later file that has its descriptor.
    uint64_t number;
    std::string peer;
    std::string owner = {};  // Empty for a stranger.
    size_t bytes_read = 0;   // Of a stranger.
    int idle_checks = 0;

    // A descriptor of our own, which gRPC cannot close meanwhile. It is not ok if gRPC has.
    [[nodiscard]] File Open() const;
  };

  [[nodiscard]] bool HasRoomFor(const std::string& owner) const;
  [[nodiscard]] absl::Status NoRoom() const;
  // One address and port can have a connection to each of ours.
  using Twins = absl::InlinedVector<Connection*, 1>;

  Twins Find(const std::string& peer);
  void SetOwner(Connection& connection, const std::string& owner);
  void Drop(const Connection& connection);
  void Forget(int socket);
  // Forgets those that gRPC has closed.
  void Sweep();

  const size_t most_;
  const NamespaceShare share_;

  std::mutex mutex_;
  std::map<int, Connection> by_socket_;
  absl::flat_hash_map<std::string, Twins> by_peer_;
  std::map<uint64_t, Connection*> strangers_;  // By number, so the oldest is first.
  size_t stranger_bytes_ = 0;
  Tally owned_;
  uint64_t numbers_ = 0;
  Clock::time_point next_sweep_;
};

}  // namespace luad::server
