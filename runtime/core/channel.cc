#include "runtime/core/channel.h"

#include <iterator>
#include <utility>

#include "luad/limits.h"

namespace luad {
namespace {

constexpr size_t kAccountStep = 512;

// Senders of large values wait for the receiver long before they could fill the shared budget.
constexpr size_t kNamedChannelFullBytes = 32 * kMiB;

}  // namespace

// Holds the channel's lock, and wakes the transfers completed under it once that is released.
class Channel::Section {
 public:
  explicit Section(Channel& channel) : channel_(channel) { channel.mutex_.lock(); }
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;

  ~Section() {
    channel_.mutex_.unlock();
    while (first_ != nullptr) std::exchange(first_, first_->next_to_wake_)->Wake();
  }

  void Complete(Transfer& transfer, TransferResult result) {
    transfer.result = result;
    transfer.channel = &channel_;
    transfer.next_to_wake_ = nullptr;
    *std::exchange(end_, &transfer.next_to_wake_) = &transfer;
  }

 private:
  Channel& channel_;
  Transfer* first_ = nullptr;
  Transfer** end_ = &first_;
};

Channel::Channel(size_t capacity, std::shared_ptr<Budget> budget, std::string name,
                 NamespaceShare share)
    : capacity_(capacity),
      name_(std::move(name)),
      account_(std::move(budget), kAccountStep),
      share_(share) {
  mutex_.needed = named();
  if (named()) return;
  account_.Charge(sizeof(Channel));
  account_.Settle();
}

// A loop, because a script can nest channels deeper than any C stack allows.
Channel::~Channel() {
  std::vector<std::shared_ptr<Channel>> nested;
  const auto take_nested = [&nested](Channel& channel) {
    const std::lock_guard lock(channel.mutex_);
    for (Value& value : channel.queue_) std::ranges::move(value.channels, back_inserter(nested));
    channel.queue_.clear();
  };
  take_nested(*this);
  while (!nested.empty()) {
    const std::shared_ptr<Channel> channel = std::move(nested.back());
    nested.pop_back();
    if (channel.use_count() == 1) take_nested(*channel);
  }
}

TransferResult Channel::Send(Ticket& ticket) {
  Transfer& sender = *ticket.transfer;
  Section section(*this);
  const TransferResult result = sender.result = Offer(section, sender.value);
  if (result == TransferResult::kPending) senders_.push_back(ticket);
  return result;
}

TransferResult Channel::TrySend(Value& value) {
  Section section(*this);
  return Offer(section, value);
}

TransferResult Channel::Offer(Section& section, Value& value) {
  if (closed_) return TransferResult::kClosed;
  if (Transfer* receiver = ClaimReceiver()) {
    receiver->value = std::move(value);
    section.Complete(*receiver, TransferResult::kDone);
    return TransferResult::kDone;
  }
  return HasRoom() ? Enqueue(value) : TransferResult::kPending;
}

bool Channel::WithdrawSend(Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  const bool pending = ticket.is_linked();
  ticket.unlink();
  return pending;
}

bool Channel::TryReceive(Transfer& transfer) {
  Section section(*this);
  if (!HasValue()) return false;
  Take(section, transfer);
  return true;
}

TransferResult Channel::Receive(Ticket& ticket) {
  Transfer& receiver = *ticket.transfer;
  Section section(*this);
  if (!HasValue() && !closed_) {
    receivers_.push_back(ticket);
    return TransferResult::kPending;
  }
  if (!receiver.Claim()) return TransferResult::kPending;
  if (HasValue()) {
    Take(section, receiver);
  } else {
    receiver.result = TransferResult::kClosed;
    receiver.channel = this;
  }
  return receiver.result;
}

void Channel::Forget(Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  ticket.unlink();
}

void Channel::PutBack(Value value) {
  Section section(*this);
  if (Transfer* receiver = ClaimReceiver()) {
    receiver->value = std::move(value);
    section.Complete(*receiver, TransferResult::kDone);
  } else {
    account_.Charge(Footprint(queue_.emplace_front(std::move(value))));
  }
}

void Channel::Close() {
  Section section(*this);
  closed_ = true;
  while (Transfer* receiver = ClaimReceiver()) section.Complete(*receiver, TransferResult::kClosed);
  while (Ticket* sender = PopFront(senders_)) {
    section.Complete(*sender->transfer, TransferResult::kClosed);
  }
}

Channel::State Channel::state() {
  const std::lock_guard lock(mutex_);
  return {.queued = queue_.size(), .closed = closed_};
}

void Channel::Clear() {
  boost::container::deque<Value> dropped;
  const std::lock_guard lock(mutex_);
  for (const Value& value : queue_) account_.Refund(Footprint(value));
  dropped.swap(queue_);
}

bool Channel::HasRoom() const {
  return queue_.size() < capacity_ && !(named() && account_.used() >= kNamedChannelFullBytes);
}

Transfer* Channel::ClaimReceiver() {
  while (Ticket* ticket = PopFront(receivers_)) {
    if (ticket->transfer->Claim()) return ticket->transfer;
  }
  return nullptr;
}

TransferResult Channel::Enqueue(Value& value) {
  if (named() && !account_.budget()->FitsShare(Footprint(value), share_)) {
    return TransferResult::kNoMemory;
  }
  account_.Charge(Footprint(queue_.emplace_back(std::move(value))));
  return TransferResult::kDone;
}

void Channel::Take(Section& section, Transfer& receiver) {
  receiver.result = TransferResult::kDone;
  receiver.channel = this;
  if (queue_.empty()) {
    Transfer& sender = *PopFront(senders_)->transfer;
    receiver.value = std::move(sender.value);
    section.Complete(sender, TransferResult::kDone);
    return;
  }
  account_.Refund(Footprint(queue_.front()));
  receiver.value = std::move(queue_.front());
  queue_.pop_front();
  while (!senders_.empty() && HasRoom()) {
    Transfer& sender = *PopFront(senders_)->transfer;
    section.Complete(sender, Enqueue(sender.value));
  }
}

}  // namespace luad
