// Calls services at the speed of CallStream. Client::NewCallBatcher makes one.

#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "client/call_queue.h"
#include "luad/v1/luad.pb.h"

namespace luad::client {

class AsyncCallStream;

// The most calls that the daemon runs for one stream.
inline constexpr size_t kMaxStreamCalls = 8192;

struct BatchLimits {
  // Submit waits while this many calls, or bytes of calls, are unanswered. Both must be above 0.
  size_t calls = 1024;
  size_t bytes = size_t{16} << 20;
  // The daemon's --max-message. If that is lower, a call that passes it breaks the stream.
  size_t message_bytes = size_t{32} << 20;
};

// A call is written at once if the stream is idle, and otherwise shares the next message with all
// that is submitted meanwhile. Calls are sent in order, answered as they finish, and never
// repeated. A stream that breaks fails every unanswered call, and the next call opens another.
//
// Any number of threads may submit. The first call starts the stream, and one thread for callbacks.
class CallBatcher {
 public:
  // Gets the stream's error, or else the answer, which has the call's own `id` and may hold a
  // `refusal`. It may move from the answer and submit calls. Other answers wait while it runs.
  using Callback = std::function<void(const absl::StatusOr<v1::CallResponse*>&)>;
  using Opener = std::function<std::shared_ptr<AsyncCallStream>()>;

  CallBatcher(Opener open, const BatchLimits& limits);
  CallBatcher(const CallBatcher&) = delete;
  CallBatcher& operator=(const CallBatcher&) = delete;
  // Cancels the unanswered calls, and waits while their callbacks get CANCELLED. Only callbacks may
  // still be submitting, and none may destroy the batcher.
  ~CallBatcher();

  // Waits for room, except in a callback, where none would come. After OK, `done` runs exactly
  // once. After an error it never does: the call is unreadable or too large, or the batcher is
  // ending.
  [[nodiscard]] absl::Status Submit(const v1::CallRequest& call, Callback done);

  // The same, but false if it would have to wait, or if some daemon might not accept the message.
  [[nodiscard]] bool TrySubmit(const v1::CallRequest& call, Callback done);

 private:
  struct Pending {
    Callback done;  // Empty in a slot that is free.
    uint64_t own_id = 0;
    size_t bytes = 0;
  };

  // These need the lock. The last two let go of it while they write.
  [[nodiscard]] size_t unanswered() const { return slots_.size() - free_slots_.size(); }
  [[nodiscard]] bool HasRoom() const;
  absl::Status Enqueue(std::unique_lock<std::mutex>& lock, const v1::CallRequest& call,
                       size_t bytes, Callback done);
  void Flush(std::unique_lock<std::mutex>& lock);

  // These run on thread_.
  void Serve();
  absl::Status RunStream();
  void OnWritable();
  bool OnReply(v1::CallStreamResponse& reply);
  void FailUnanswered(const absl::Status& status);

  const Opener open_;
  const BatchLimits limits_;
  std::vector<Callback> answered_;  // thread_'s own.

  std::mutex mutex_;  // Guards the rest. No callback runs under it.
  std::condition_variable room_;
  std::condition_variable work_;
  std::vector<Pending> slots_;  // On the stream, a call's id is its index here.
  std::vector<size_t> free_slots_;
  size_t bytes_ = 0;
  CallQueue queue_;
  std::shared_ptr<AsyncCallStream> stream_;  // Shared with a thread that is writing to it.
  bool writable_ = false;
  bool answering_ = false;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace luad::client
