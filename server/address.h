#pragma once

#include <sys/socket.h>

#include <string>

#include "absl/status/statusor.h"
#include "server/file.h"

namespace luad::server {

// Somewhere to listen.
class Address {
 public:
  // "IP:PORT", "[IPv6]:PORT", "localhost:PORT" (which is 127.0.0.1) or "unix:PATH". Other names are
  // refused, since what they resolve to could change after it has been judged to be local.
  static absl::StatusOr<Address> Parse(const std::string& text);

  // Whether only this machine can reach it.
  [[nodiscard]] bool local() const { return local_; }
  // Whether it names one place, which port 0 does not.
  [[nodiscard]] bool fixed() const { return is_unix() || port_ != 0; }

  [[nodiscard]] bool is_unix() const { return socket_.ss_family == AF_UNIX; }

  // With an absolute path, or a numeric host.
  [[nodiscard]] std::string ToString() const;
  // The same as a client on this machine would dial it: loopback in place of a wildcard.
  [[nodiscard]] std::string ToDial() const;

  // Gives a listening socket that does not block, and takes on its real port. It replaces a socket
  // file only if nobody listens there.
  absl::StatusOr<File> Listen();
  // Removes the file that Listen has made, if any.
  void RemoveFile() const;

 private:
  static absl::StatusOr<Address> ParseUnix(const std::string& path);
  // Binds, or gives the reason in errno.
  [[nodiscard]] bool Bind(const File& door) const;

  sockaddr_storage socket_ = {};
  socklen_t socket_size_ = 0;
  std::string place_;  // The path or the host.
  int port_ = 0;
  bool local_ = false;
};

}  // namespace luad::server
