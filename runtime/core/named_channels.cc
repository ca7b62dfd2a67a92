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
      budget_(std::make_shared<Budget>(limits.named_channel_bytes)) {}

absl::StatusOr<std::shared_ptr<Channel>> NamedChannels::Open(std::string_view name_space,
                                                             std::string_view name,
                                                             ChannelUse use) {
  if (name.empty() || name.size() > kMaxNameBytes) {
    return absl::InvalidArgumentError(
        fmt::format("a channel's name must have 1 to {} bytes", kMaxNameBytes));
  }
  std::pair<std::string, std::string> key(name_space, name);
  const std::lock_guard lock(mutex_);
  if (const auto found = channels_.find(key); found != channels_.end()) {
    const std::shared_ptr<Channel>& channel = found->second;
    if (use == ChannelUse::kReceive || !Unused(channel) || !channel->state().closed) return channel;
    channels_.erase(found);
  }
  if (opens_until_sweep_-- == 0) Sweep();
  if (channels_.size() >= max_channels_) {
    return absl::ResourceExhaustedError(
        fmt::format("the limit of {} named channels is reached", max_channels_));
  }
  return channels_[std::move(key)] =
             std::make_shared<Channel>(kNamedChannelCapacity, budget_, std::string(name));
}

void NamedChannels::Sweep() {
  // A closed channel stays while there is room, so that a late receiver still learns of the close.
  const bool crowded = channels_.size() >= max_channels_ / 2;
  absl::erase_if(channels_, [crowded](const auto& entry) {
    return Unused(entry.second) && (crowded || !entry.second->state().closed);
  });
  // Sweeps are spaced by the table's size, so that each open pays for a few entries.
  opens_until_sweep_ = channels_.size() / 8;
}

std::unique_ptr<ChannelPort> MakePort(std::shared_ptr<Channel> channel) {
  return std::make_unique<Port>(std::move(channel));
}

}  // namespace luad
