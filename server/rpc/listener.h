#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/address.h"
#include "server/file.h"
#include "server/rpc/connections.h"

namespace luad::server {

// Accepts connections on a thread of its own. gRPC's listener has no limit on them, and in 1.51 it
// stops for good the first time that the process is out of descriptors.
class Listener {
 public:
  // Takes over `socket`, which came in on the listening socket `door`.
  using Receiver = std::function<void(const Address& address, int door, int socket)>;

  static absl::StatusOr<std::unique_ptr<Listener>> Open(const std::vector<Address>& addresses,
                                                        Connections& connections);
  // Closes the addresses, but no connection.
  ~Listener();

  // With their real ports.
  [[nodiscard]] std::vector<Address> addresses() const;

  // Until then, clients wait.
  void Start(Receiver receiver, std::function<void()> tidy);
  // Has the thread run `tidy`. Any thread may call it.
  void Tidy() const;

 private:
  struct Door {
    Address address;
    File socket;
  };

  explicit Listener(Connections& connections);

  bool Watch(int operation, int file, uint32_t events) const;
  void Run();
  void Accept(const Door& door);

  Connections& connections_;
  const File poller_;
  const File bell_;
  std::vector<Door> doors_;
  Receiver receiver_;
  std::function<void()> tidy_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace luad::server
