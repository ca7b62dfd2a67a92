// A named channel as a host uses it, on behalf of a remote client.

#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace luad {

enum class TransferResult : uint8_t {
  kDone,
  kPending,  // The callback will give one of the other results, unless Withdraw succeeds.
  kClosed,
  kNoMemory,  // RuntimeLimits::named_channel_bytes would be passed. Nothing was queued.
};

// One party's use of a channel, with at most one transfer pending. Any thread may call it, but one
// at a time. It must not be destroyed while a transfer is pending; the callback may destroy it.
class ChannelPort {
 public:
  // Runs once, on whichever thread completes a pending transfer, possibly before Send or Receive
  // has returned. It must be short, and must neither block nor throw.
  using Callback = std::function<void(TransferResult)>;

  virtual ~ChannelPort() = default;

  // `packed_value` must have passed ValidatePacked, and cannot be nil.
  virtual TransferResult Send(std::string packed_value, Callback done) = 0;

  // After kDone, the value is in received().
  virtual TransferResult Receive(Callback done) = 0;
  virtual std::string& received() = 0;

  // Returns received() to the front of the channel, for a value that could not be handed on.
  virtual void PutBack() = 0;

  // Gives up the pending transfer. True: nothing moved, and the callback will never run. False: it
  // has run or is about to. Unlike the other calls, this one may overlap the callback.
  virtual bool Withdraw() = 0;

  virtual void Close() = 0;
};

// A closed channel that is empty and that nobody holds still reads as closed to a receiver. A
// sender starts a new one under its name.
enum class ChannelUse : uint8_t { kSend, kReceive };

}  // namespace luad
