// The channels that scripts and remote clients find by name.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "luad/limits.h"
#include "luad/named_channel.h"
#include "runtime/core/channel.h"
#include "runtime/core/clock.h"

namespace luad {

// Thread-safe. A name lasts while its channel is held or holds values.
class NamedChannels {
 public:
  explicit NamedChannels(const RuntimeLimits& limits);

  absl::StatusOr<std::shared_ptr<Channel>> Open(std::string_view name_space, std::string_view name,
                                                ChannelUse use);

 private:
  struct Space {
    std::shared_ptr<Budget> budget;
    absl::flat_hash_map<std::string, std::shared_ptr<Channel>> channels;
  };

  [[nodiscard]] size_t RoomFor(const Space& space) const;
  void Sweep(const Space& in_use);

  const size_t max_channels_;
  const NamespaceShare share_;
  const std::shared_ptr<Budget> budget_;
  std::mutex mutex_;
  std::map<std::string, Space, std::less<>> spaces_;
  size_t count_ = 0;
  size_t opens_until_sweep_ = 0;
  Instant next_sweep_when_full_;
};

std::unique_ptr<ChannelPort> MakePort(std::shared_ptr<Channel> channel);

}  // namespace luad
