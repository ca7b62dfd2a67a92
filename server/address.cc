#include "server/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <filesystem>

#include "absl/strings/numbers.h"

namespace luad::server {
namespace {

constexpr int kSocketType = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

}  // namespace

absl::StatusOr<Address> Address::Parse(const std::string& text) {
  constexpr std::string_view kUnix = "unix:";
  if (text.starts_with(kUnix)) return ParseUnix(text.substr(kUnix.size()));

  Address address;
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos || !absl::SimpleAtoi(text.substr(colon + 1), &address.port_) ||
      address.port_ < 0 || address.port_ > UINT16_MAX) {
    return absl::InvalidArgumentError("expected IP:PORT, with a port up to 65535, or unix:PATH");
  }
  std::string host = text.substr(0, colon);
  if (host == "localhost") host = "127.0.0.1";

  auto& v4 = reinterpret_cast<sockaddr_in&>(address.socket_);
  auto& v6 = reinterpret_cast<sockaddr_in6&>(address.socket_);
  if (inet_pton(AF_INET, host.c_str(), &v4.sin_addr) == 1) {
    v4.sin_family = AF_INET;
    v4.sin_port = htons(address.port_);
    address.socket_size_ = sizeof v4;
    address.place_ = host;
    address.local_ = host.starts_with("127.");
  } else if (host.starts_with('[') && host.ends_with(']') &&
             inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &v6.sin6_addr) == 1) {
    v6.sin6_family = AF_INET6;
    v6.sin6_port = htons(address.port_);
    address.socket_size_ = sizeof v6;
    std::array<char, INET6_ADDRSTRLEN> shortest = {};
    address.place_ =
        fmt::format("[{}]", inet_ntop(AF_INET6, &v6.sin6_addr, shortest.data(), shortest.size()));
    address.local_ = address.place_ == "[::1]";
  } else {
    return absl::InvalidArgumentError(
        "the host must be localhost or an IP address, such as 127.0.0.1, [::1] or 0.0.0.0");
  }
  return address;
}

absl::StatusOr<Address> Address::ParseUnix(const std::string& path) {
  std::error_code error;
  Address address;
  address.place_ = std::filesystem::absolute(path, error).lexically_normal();
  // gRPC reads an address as a URI, and the list of addresses has one a line.
  if (error || address.place_.find_first_of("%?#\n") != std::string::npos) {
    return absl::InvalidArgumentError("expected a socket's path without %, ?, # or a line break");
  }
  auto& socket = reinterpret_cast<sockaddr_un&>(address.socket_);
  if (address.place_.size() >= sizeof socket.sun_path) {
    return absl::InvalidArgumentError(
        fmt::format("a socket's whole path can have {} bytes at most", sizeof socket.sun_path - 1));
  }
  socket.sun_family = AF_UNIX;
  address.place_.copy(socket.sun_path, address.place_.size());
  address.socket_size_ = sizeof socket;
  address.local_ = true;
  return address;
}

std::string Address::ToString() const {
  return is_unix() ? "unix:" + place_ : fmt::format("{}:{}", place_, port_);
}

std::string Address::ToDial() const {
  // Either wildcard takes IPv4.
  const bool wildcard = place_ == "0.0.0.0" || place_ == "[::]";
  return wildcard ? fmt::format("127.0.0.1:{}", port_) : ToString();
}

absl::StatusOr<File> Address::Listen() {
  const std::string what = "cannot listen on " + ToString();
  std::error_code ignored;
  if (is_unix()) {
    const auto file = std::filesystem::symlink_status(place_, ignored);
    if (exists(file) && !is_socket(file)) {
      return absl::FailedPreconditionError(what + ": a file is in the way");
    }
  }
  File door(socket(socket_.ss_family, kSocketType, 0));
  if (!door.ok() || !Bind(door) || listen(door.get(), SOMAXCONN) != 0) {
    if (errno != EADDRINUSE) return SystemError(what);
    return absl::FailedPreconditionError(what + ": it is in use; is another luad running?");
  }
  if (is_unix()) return door;
  if (getsockname(door.get(), reinterpret_cast<sockaddr*>(&socket_), &socket_size_) != 0) {
    return SystemError(what);
  }
  port_ = ntohs(socket_.ss_family == AF_INET ? reinterpret_cast<sockaddr_in&>(socket_).sin_port
                                             : reinterpret_cast<sockaddr_in6&>(socket_).sin6_port);
  return door;
}

void Address::RemoveFile() const {
  if (is_unix()) unlink(place_.c_str());
}

bool Address::Bind(const File& door) const {
  const auto* target = reinterpret_cast<const sockaddr*>(&socket_);
  const int on = 1;
  const int off = 0;
  if (is_unix()) {
    // If nobody listens, a daemon that was killed has left it.
    const File probe(socket(AF_UNIX, kSocketType, 0));
    if (connect(probe.get(), target, socket_size_) != 0 && errno == ECONNREFUSED) RemoveFile();
  } else {
    // So that the last daemon's closing connections are not in the way.
    setsockopt(door.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  }
  if (socket_.ss_family == AF_INET6) {
    setsockopt(door.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  }
  return bind(door.get(), target, socket_size_) == 0;
}

}  // namespace luad::server
