#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/rpc/connections.h"

namespace luad::server {

// Calls whose one request has yet to arrive. gRPC holds the parts that have, and tells nobody, so a
// client that starts a thousand large requests at once would have them all in memory before the
// first could be refused. What is read from a connection is therefore divided between its calls
// that wait here for longer than a tick. It is for the network thread.
class Uploads {
 public:
  class Upload {
   public:
    [[nodiscard]] virtual std::string peer() const = 0;
    // About this much more of the request has come. It must not add or remove an upload.
    virtual void OnGrowth(size_t bytes) = 0;

   protected:
    ~Upload() = default;
  };

  struct Entry {
    Upload* upload;
    std::string peer = {};  // Empty before its first tick.
  };
  using Place = std::list<Entry>::iterator;

  explicit Uploads(Connections& connections) : connections_(connections) {}

  Place Add(Upload& upload) { return waiting_.insert(waiting_.end(), {&upload}); }
  void Remove(Place place) { waiting_.erase(place); }
  [[nodiscard]] bool empty() const { return waiting_.empty(); }

  void Tick() {
    absl::flat_hash_map<std::string, Peer> peers;
    for (Entry& entry : waiting_) {
      if (entry.peer.empty()) {
        entry.peer = entry.upload->peer();
        peers[entry.peer];
      } else {
        peers[entry.peer].uploads.push_back(entry.upload);
      }
    }
    for (auto& [name, peer] : peers) {
      peer.bytes_read = connections_.BytesRead(name);
      const size_t before = peers_[name].bytes_read;
      if (before == 0 || peer.bytes_read <= before) continue;
      const size_t count = peer.uploads.size();
      for (Upload* upload : peer.uploads) upload->OnGrowth((peer.bytes_read - before) / count);
    }
    peers_ = std::move(peers);
  }

 private:
  struct Peer {
    std::vector<Upload*> uploads;
    size_t bytes_read = 0;
  };

  Connections& connections_;
  std::list<Entry> waiting_;
  absl::flat_hash_map<std::string, Peer> peers_;  // As of the last tick.
};

}  // namespace luad::server
