// What open calls take of the daemon, by namespace.

#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "luad/limits.h"

namespace luad::server {

// Counts calls, and the bytes that they hold outside scripts. Any thread may use it.
class Load {
  struct Account {
    size_t calls = 0;
    std::atomic<ptrdiff_t> bytes = 0;  // A refund on another thread can overtake its charge.
  };
  using Accounts = absl::node_hash_map<std::string, Account>;

 public:
  // Requests get only a part of the room, so that a namespace whose Sends have filled it can still
  // be given the replies that drain them.
  enum class Use : uint8_t { kRequest, kReply };

  // One call's place, and its bytes. Work that may outlast the call keeps a pointer to it.
  class Lease {
   public:
    Lease(Load& load, Accounts::value_type& account) : load_(load), account_(account) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    // Always counts the bytes. False if the call should end for them, which a small one never must.
    [[nodiscard]] bool Charge(size_t bytes, Use use);
    void Refund(size_t bytes);
    // What a call is told when Charge has said no.
    [[nodiscard]] const absl::Status& NoRoom() const { return load_.no_room_; }

   private:
    Load& load_;
    Accounts::value_type& account_;
    std::atomic<size_t> bytes_ = 0;
  };

  Load(size_t most_calls, size_t most_bytes, NamespaceShare share, const std::string& no_room)
      : most_calls_(most_calls),
        most_bytes_(most_bytes),
        share_(share),
        no_room_(absl::ResourceExhaustedError(no_room)) {}

  // RESOURCE_EXHAUSTED if the namespace has no place left.
  absl::StatusOr<std::shared_ptr<Lease>> Open(const std::string& name_space);

 private:
  const size_t most_calls_;
  const size_t most_bytes_;
  const NamespaceShare share_;
  const absl::Status no_room_;
  std::atomic<ptrdiff_t> bytes_ = 0;

  std::mutex mutex_;
  Accounts accounts_;
  size_t calls_ = 0;
};

}  // namespace luad::server
