// A bounded queue of values between tasks, VMs and remote clients.

#pragma once

#include <atomic>
#include <boost/container/deque.hpp>
#include <mutex>
#include <string>

#include "luad/named_channel.h"
#include "runtime/core/budget.h"
#include "runtime/core/list.h"
#include "runtime/core/value.h"

namespace luad {

// One attempt to send or to receive. While it is pending, only the channel touches its fields.
class Transfer {
 public:
  Value value;
  Channel* channel = nullptr;  // The one that completed it.
  TransferResult result = TransferResult::kPending;

  // A receive may wait on several channels, and be given up besides. Whoever claims it first
  // decides how it ends, which is why no value is lost or delivered twice.
  bool Claim() { return !claimed_.exchange(true, std::memory_order_acq_rel); }

  // Makes it ready for another attempt.
  void Reset() {
    result = TransferResult::kPending;
    claimed_.store(false, std::memory_order_relaxed);
  }

 protected:
  ~Transfer() = default;

 private:
  friend class Channel;
  // A pending transfer has its result. Runs on any thread, with no channel locked.
  virtual void Wake() = 0;

  std::atomic<bool> claimed_ = false;
  Transfer* next_to_wake_ = nullptr;
};

// A transfer's place in one channel's line.
struct Ticket : ListItem<> {
  Transfer* transfer = nullptr;
};

// Thread-safe if it is named, or once it is shared. Waiters are served in order. Where a call
// returns kPending, the ticket and its transfer must live until Wake, or until they are withdrawn.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  // Queued values count against `budget`. A named channel refuses values that would take that past
  // its `share` of its whole; for any other, the script that owns the budget answers for it.
  Channel(size_t capacity, std::shared_ptr<Budget> budget, std::string name = {},
          NamespaceShare share = {});
  ~Channel();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool named() const { return !name_.empty(); }

  // Must come before a second VM gets the channel. Most never leave their own, and need no lock.
  void Share() {
    if (!mutex_.needed) mutex_.needed = true;
  }

  TransferResult Send(Ticket& ticket);
  // The same without a wait: kPending means that the channel is full, and nothing was queued.
  TransferResult TrySend(Value& value);
  // True if the send was still pending, and now never completes.
  bool WithdrawSend(Ticket& ticket);

  // Takes a value if there is one now, for a transfer that waits nowhere.
  bool TryReceive(Transfer& transfer);
  // kPending also means that another channel has claimed the transfer, and will wake it.
  TransferResult Receive(Ticket& ticket);
  // Takes a receive's ticket out of the line, if it is still there. Claim the transfer first.
  void Forget(Ticket& ticket);

  // Returns a received value to the front, even if the channel is full or closed.
  void PutBack(Value value);

  // Values already queued can still be received. Senders that wait get kClosed.
  void Close();

  struct State {
    size_t queued;
    bool closed;
  };
  State state();

  // True the first time. Channels that carry channels can form cycles, which their script must
  // break with Clear when it ends.
  bool MarkAsCarrier() { return !carrier_.exchange(true, std::memory_order_relaxed); }
  void Clear();

 private:
  class Section;

  struct Mutex {
    void lock() {
      if (needed) real.lock();
    }
    void unlock() {
      if (needed) real.unlock();
    }

    bool needed = false;
    std::mutex real;
  };

  [[nodiscard]] bool HasRoom() const;
  [[nodiscard]] bool HasValue() const { return !queue_.empty() || !senders_.empty(); }
  Transfer* ClaimReceiver();
  TransferResult Offer(Section& section, Value& value);
  TransferResult Enqueue(Value& value);
  void Take(Section& section, Transfer& receiver);

  const size_t capacity_;
  const std::string name_;
  Mutex mutex_;
  boost::container::deque<Value> queue_;  // Unlike std::deque, it allocates nothing while empty.
  List<Ticket> senders_;
  List<Ticket> receivers_;
  Account account_;
  const NamespaceShare share_;
  bool closed_ = false;
  std::atomic<bool> carrier_ = false;
};

// The memory that a value takes outside Lua.
inline size_t Footprint(const Value& value) {
  return sizeof(Value) + value.packed.capacity() +
         value.channels.capacity() * sizeof(std::shared_ptr<Channel>);
}

}  // namespace luad
