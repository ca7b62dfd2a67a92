#include "runtime/core/named_channels.h"

#include <fmt/format.h>

namespace luad {
namespace {

// Called under the table's lock, where nobody can get a new reference.
bool Unused(const std::shared_ptr<Channel>& channel) {
  return channel.use_count() == 1 && channel->state().queued == 0;
}

class Port final : public ChannelPort, private Transfer {
 public:
  explicit Port(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {
    ticket_.transfer = this;
  }

  TransferResult Send(std::string packed_value, Callback done) override {
    Begin(/*sending=*/true, std::move(done));
    value.packed = std::move(packed_value);
    return Attempt(&Channel::Send);
  }

  TransferResult Receive(Callback done) override {
    Begin(/*sending=*/false, std::move(done));
    return Attempt(&Channel::Receive);
  }

  std::string& received() override { return value.packed; }
  void PutBack() override { channel_->PutBack(std::move(value)); }
  void Close() override { channel_->Close(); }

  bool Withdraw() override {
    if (sending_) return channel_->WithdrawSend(ticket_);
    if (!Claim()) return false;
    channel_->Forget(ticket_);
    return true;
  }

 private:
  void Begin(bool sending, Callback done) {
    Reset();
    sending_ = sending;
    done_ = std::move(done);
  }

  TransferResult Attempt(TransferResult (Channel::*method)(Ticket&)) {
    // The callback may destroy this port before the channel has returned.
    const std::shared_ptr<Channel> held = channel_;
    const TransferResult attempt = (*held.*method)(ticket_);
    if (attempt != TransferResult::kPending) done_ = nullptr;
    return attempt;
  }

  void Wake() override { std::exchange(done_, nullptr)(result); }

  const std::shared_ptr<Channel> channel_;
  Ticket ticket_;
  Callback done_;
  bool sending_ = false;
};

}  // namespace

NamedChannels::NamedChannels(const RuntimeLimits& limits)
    : max_channels_(limits.named_channels),
      share_(limits.namespace_share),
      budget_(std::make_shared<Budget>(limits.named_channel_bytes)) {}

absl::StatusOr<std::shared_ptr<Channel>> NamedChannels::Open(std::string_view name_space,
                                                             std::string_view name,
                                                             ChannelUse use) {
  if (name.empty() || name.size() > kMaxNameBytes) {
    return absl::InvalidArgumentError(
        fmt::format("a channel's name must have 1 to {} bytes", kMaxNameBytes));
  }
  const std::lock_guard lock(mutex_);
  auto place = spaces_.find(name_space);
  if (place == spaces_.end()) {
    place =
        spaces_.emplace(name_space, Space{std::make_shared<Budget>(Budget::kNoLimit, budget_), {}})
            .first;
  }
  Space& space = place->second;
  std::string key(name);
  if (const auto found = space.channels.find(key); found != space.channels.end()) {
    const std::shared_ptr<Channel>& channel = found->second;
    if (use == ChannelUse::kReceive || !Unused(channel) || !channel->state().closed) return channel;
    space.channels.erase(found);
    --count_;
  }
  const bool full = space.channels.size() >= RoomFor(space);
  if (opens_until_sweep_-- == 0 || (full && Now() >= next_sweep_when_full_)) Sweep(space);
  if (space.channels.size() >= RoomFor(space)) {
    return absl::ResourceExhaustedError(
        share_.Refusal(fmt::format("{} named channels", max_channels_)));
  }
  ++count_;
  return space.channels[std::move(key)] = std::make_shared<Channel>(
             kNamedChannelCapacity, space.budget, std::string(name), share_);
}

size_t NamedChannels::RoomFor(const Space& space) const {
  return share_.Of(max_channels_, count_ - space.channels.size());
}

void NamedChannels::Sweep(const Space& in_use) {
  const Instant start = Now();
  for (auto& [name, space] : spaces_) {
    // A closed channel stays while there is room, so that a late receiver still learns of the
    // close.
    const bool crowded = space.channels.size() >= RoomFor(space) / 2;
    const size_t before = space.channels.size();
    absl::erase_if(space.channels, [crowded](const auto& entry) {
      return Unused(entry.second) && (crowded || !entry.second->state().closed);
    });
    count_ -= before - space.channels.size();
  }
  std::erase_if(spaces_, [&in_use](const auto& entry) {
    return entry.second.channels.empty() && &entry.second != &in_use;
  });
  // Sweeps are spaced by the table's size, so that each open pays for a few entries.
  opens_until_sweep_ = count_ / 8;
  // Refusals may take a tenth of the time.
  next_sweep_when_full_ = start + 10 * (Now() - start);
}

std::unique_ptr<ChannelPort> MakePort(std::shared_ptr<Channel> channel) {
  return std::make_unique<Port>(std::move(channel));
}

}  // namespace luad
