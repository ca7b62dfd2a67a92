#pragma once

#include <list>
#include <memory>
#include <stop_token>
#include <thread>

#include "absl/status/statusor.h"
#include "server/access/tls_files.h"

namespace luad::server {

// Keeps checked copies of the TLS files in memory, for gRPC to watch in their place. gRPC takes
// whatever a file holds, so a bad renewal would shut out every new client.
class TlsWatch {
 public:
  // Fails if the files cannot work. Without TLS it does nothing.
  static absl::StatusOr<std::unique_ptr<TlsWatch>> Start(const TlsFiles& files);
  ~TlsWatch();

  // They hold the last that was good, for as long as this object lives.
  [[nodiscard]] const TlsFiles& copies() const { return copies_; }

 private:
  class Copy;

  explicit TlsWatch(TlsFiles files);
  void Run(const std::stop_token& stop);

  const TlsFiles files_;
  TlsFiles copies_;
  std::list<Copy> parts_;
  std::jthread thread_;
};

}  // namespace luad::server
