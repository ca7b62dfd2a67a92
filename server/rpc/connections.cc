#include "server/rpc/connections.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_replace.h"
#include "server/limits.h"
#include "server/log.h"

namespace luad::server {
namespace {

constexpr const char* kUnixOwner = "unix sockets";  // No namespace can have this name.

ino_t InodeOf(int socket) {
  struct stat status = {};
  return fstat(socket, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

// "HOST:PORT" with a bare host. Empty for a unix socket.
std::string PeerOf(const sockaddr_storage& address) {
  std::array<char, INET6_ADDRSTRLEN> host = {};
  if (address.ss_family == AF_UNIX) return "";
  const auto& v4 = reinterpret_cast<const sockaddr_in&>(address);
  const auto& v6 = reinterpret_cast<const sockaddr_in6&>(address);
  if (address.ss_family == AF_INET) {
    inet_ntop(AF_INET, &v4.sin_addr, host.data(), host.size());
  } else if (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
    inet_ntop(AF_INET, &v6.sin6_addr.s6_addr32[3], host.data(), host.size());
  } else {
    inet_ntop(AF_INET6, &v6.sin6_addr, host.data(), host.size());
  }
  return fmt::format("{}:{}", host.data(),
                     ntohs(address.ss_family == AF_INET ? v4.sin_port : v6.sin6_port));
}

// The same from a URI like "ipv6:%5Bfe80::1%252%5D:80".
std::string PeerOf(const std::string& uri) {
  std::string peer = uri.substr(uri.find(':') + 1);
  if (!uri.starts_with("ipv6:")) return "";
  absl::StrReplaceAll({{"%5B", ""}, {"%5D", ""}, {"[", ""}, {"]", ""}}, &peer);
  if (const size_t zone = peer.find('%'); zone != std::string::npos) {
    peer.erase(zone, peer.rfind(':') - zone);
  }
  return peer;
}

size_t BytesReadFrom(const File& socket) {
  tcp_info info = {};
  socklen_t size = sizeof info;
  int unread = 0;
  // In this order, bytes that arrive meanwhile make the result too low.
  if (getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
      ioctl(socket.get(), FIONREAD, &unread) != 0) {
    return 0;
  }
  return info.tcpi_bytes_received - std::min<size_t>(unread, info.tcpi_bytes_received);
}

}  // namespace

File Connections::Connection::Open() const {
  File copy(fcntl(socket, F_DUPFD_CLOEXEC, 0));
  return InodeOf(copy.get()) == inode ? std::move(copy) : File(-1);
}

bool Connections::Add(int socket) {
  sockaddr_storage address = {};
  socklen_t size = sizeof address;
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) return false;
  const bool local = address.ss_family == AF_UNIX;

  const std::lock_guard lock(mutex_);
  Forget(socket);
  const auto fits = [&] { return by_socket_.size() < most_ && (!local || HasRoomFor(kUnixOwner)); };
  if (!fits()) Sweep();
  if (by_socket_.size() >= most_ && !strangers_.empty()) Drop(*strangers_.begin()->second);
  if (!fits()) {
    Log(LogLevel::kWarn, "closing a new connection: " + std::string(NoRoom().message()));
    return false;
  }
  Connection& connection =
      by_socket_.emplace(socket, Connection{socket, InodeOf(socket), ++numbers_, PeerOf(address)})
          .first->second;
  strangers_.emplace(connection.number, &connection);
  if (local) {
    SetOwner(connection, kUnixOwner);
  } else {
    by_peer_[connection.peer].push_back(&connection);
  }
  return true;
}

bool Connections::Weigh(int socket) {
  const std::lock_guard lock(mutex_);
  const auto found = by_socket_.find(socket);
  if (found == by_socket_.end() || !found->second.owner.empty()) return false;
  Connection& connection = found->second;
  const size_t bytes = std::max(BytesReadFrom(connection.Open()), connection.bytes_read);
  stranger_bytes_ += bytes - std::exchange(connection.bytes_read, bytes);
  if (stranger_bytes_ > kStrangerBytes) Sweep();
  while (stranger_bytes_ > kStrangerBytes) {
    const Connection& largest = *std::ranges::max_element(strangers_, {}, [](const auto& stranger) {
                                   return stranger.second->bytes_read;
                                 })->second;
    Log(LogLevel::kWarn, fmt::format("closing the connection of {}, which has sent {} and no token",
                                     largest.peer, FormatBytes(largest.bytes_read)));
    Drop(largest);
  }
  return true;
}

absl::Status Connections::OnCall(const std::string& peer, const std::string& name_space) {
  const std::lock_guard lock(mutex_);
  bool stranger = false;
  for (Connection* connection : Find(peer)) {
    connection->idle_checks = 0;
    stranger |= connection->owner.empty();
  }
  if (!stranger || name_space.empty()) return absl::OkStatus();
  if (!HasRoomFor(name_space)) Sweep();
  if (!HasRoomFor(name_space)) return NoRoom();
  for (Connection* connection : Find(peer)) {
    if (connection->owner.empty()) SetOwner(*connection, name_space);
  }
  return absl::OkStatus();
}

bool Connections::CloseIdle(const absl::flat_hash_set<std::string>& busy) {
  const std::lock_guard lock(mutex_);
  Sweep();
  for (const std::string& peer : busy) {
    // Its call may last until just before the next check.
    for (Connection* connection : Find(peer)) connection->idle_checks = -1;
  }
  for (auto next = by_socket_.begin(); next != by_socket_.end();) {
    Connection& connection = (next++)->second;
    if (!connection.peer.empty() && ++connection.idle_checks > kIdleChecks) Drop(connection);
  }
  return !by_peer_.empty();
}

size_t Connections::BytesRead(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  size_t bytes = 0;
  for (const Connection* connection : Find(peer)) bytes += BytesReadFrom(connection->Open());
  return bytes;
}

File Connections::Open(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  const Twins twins = Find(peer);
  return twins.size() == 1 ? twins.front()->Open() : File(-1);
}

bool Connections::HasRoomFor(const std::string& owner) const {
  return owned_.Fits(owner, most_, share_);
}

absl::Status Connections::NoRoom() const {
  return absl::ResourceExhaustedError(
      share_.Refusal(fmt::format("{} connections (--max-connections)", most_)));
}

Connections::Twins Connections::Find(const std::string& peer) {
  // The usual kind needs no copy.
  const auto found = peer.starts_with("ipv4:") ? by_peer_.find(absl::string_view(peer).substr(5))
                                               : by_peer_.find(PeerOf(peer));
  return found != by_peer_.end() ? found->second : Twins();
}

void Connections::SetOwner(Connection& connection, const std::string& owner) {
  strangers_.erase(connection.number);
  stranger_bytes_ -= connection.bytes_read;
  connection.owner = owner;
  owned_.Add(owner);
}

void Connections::Drop(const Connection& connection) {
  // gRPC sees the end of the input, and closes it.
  shutdown(connection.Open().get(), SHUT_RDWR);
  Forget(connection.socket);
}

void Connections::Forget(int socket) {
  const auto found = by_socket_.find(socket);
  if (found == by_socket_.end()) return;
  Connection& connection = found->second;
  if (connection.owner.empty()) SetOwner(connection, "nobody");
  owned_.Remove(connection.owner);
  if (const auto named = by_peer_.find(connection.peer); named != by_peer_.end()) {
    named->second.erase(std::ranges::find(named->second, &connection));
    if (named->second.empty()) by_peer_.erase(named);
  }
  by_socket_.erase(found);
}

void Connections::Sweep() {
  // Each connection takes a system call, so this gets about a twentieth of the time at most.
  constexpr std::chrono::microseconds kPausePerConnection(10);
  if (Clock::now() < next_sweep_) return;
  for (auto next = by_socket_.begin(); next != by_socket_.end();) {
    const Connection& connection = (next++)->second;
    if (InodeOf(connection.socket) != connection.inode) Forget(connection.socket);
  }
  next_sweep_ = Clock::now() + kPausePerConnection * by_socket_.size();
}

}  // namespace luad::server
