#include "server/rpc/corks.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "absl/hash/hash.h"

namespace luad::server {
namespace {

// Bounds the wait of the first, so that clients can work on some while the rest are written.
constexpr size_t kMostReplies = 64;

void SetCork(const File& socket, int on) {
  if (socket.ok()) setsockopt(socket.get(), IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

}  // namespace

void Corks::BeforeReply(const std::string& peer) {
  if (replies_ == kMostReplies) Release();
  ++replies_;
  const auto [place, is_first] = by_hash_of_peer_.try_emplace(absl::HashOf(peer));
  if (is_first || place->second) return;
  SetCork(place->second.emplace(connections_.Open(peer)), 1);
}

void Corks::Release() {
  for (const auto& [hash, socket] : by_hash_of_peer_) {
    if (socket) SetCork(*socket, 0);
  }
  by_hash_of_peer_.clear();
  replies_ = 0;
}

}  // namespace luad::server
