#include "client/call_batcher.h"

#include <fmt/core.h>

#include <utility>

#include "client/async_call_stream.h"
#include "client/call_check.h"

namespace luad::client {
namespace {

absl::Status Ending() { return absl::CancelledError("the batcher is being destroyed"); }

}  // namespace

CallBatcher::CallBatcher(Opener open, const BatchLimits& limits)
    : open_(std::move(open)), limits_(limits) {}

CallBatcher::~CallBatcher() {
  std::unique_lock lock(mutex_);
  ending_ = true;
  if (stream_) stream_->Cancel();
  lock.unlock();
  work_.notify_one();
  if (thread_.joinable()) thread_.join();
}

absl::Status CallBatcher::Submit(const v1::CallRequest& call, Callback done) {
  if (absl::Status status = CheckReadable(call); !status.ok()) return status;
  const size_t bytes = BytesInMessage(call);
  if (bytes > limits_.message_bytes) {
    return absl::ResourceExhaustedError(fmt::format(
        "the call has {} bytes, and one message may have {}", bytes, limits_.message_bytes));
  }
  std::unique_lock lock(mutex_);
  room_.wait(lock, [this] { return HasRoom() || std::this_thread::get_id() == thread_.get_id(); });
  return Enqueue(lock, call, bytes, std::move(done));
}

bool CallBatcher::TrySubmit(const v1::CallRequest& call, Callback done) {
  if (!CheckReadable(call).ok()) return false;
  const size_t bytes = BytesInMessage(call);
  if (bytes > kAlwaysAcceptedBytes) return false;
  std::unique_lock lock(mutex_);
  return HasRoom() && Enqueue(lock, call, bytes, std::move(done)).ok();
}

// The new call's own size does not count, or small calls could keep a large one waiting for ever.
bool CallBatcher::HasRoom() const { return unanswered() < limits_.calls && bytes_ < limits_.bytes; }

absl::Status CallBatcher::Enqueue(std::unique_lock<std::mutex>& lock, const v1::CallRequest& call,
                                  size_t bytes, Callback done) {
  if (ending_) return Ending();
  if (!done) return absl::InvalidArgumentError("a call needs a callback");
  if (!thread_.joinable()) thread_ = std::thread([this] { Serve(); });
  if (free_slots_.empty()) {
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  const size_t slot = free_slots_.back();
  free_slots_.pop_back();
  slots_[slot] = {std::move(done), call.id(), bytes};
  bytes_ += bytes;
  queue_.Push(call, bytes, slot);

  if (!stream_) work_.notify_one();
  // Answers tend to bring new calls, which can share the write at the end of their reply.
  if (!answering_ || queue_.has_full_message()) Flush(lock);
  return absl::OkStatus();
}

// Whoever finds the stream idle writes, so a lone call waits for no other thread.
void CallBatcher::Flush(std::unique_lock<std::mutex>& lock) {
  if (!writable_ || queue_.empty()) return;
  writable_ = false;
  std::unique_ptr<CallQueue::Message> message = queue_.Pop();
  std::shared_ptr<AsyncCallStream> stream = stream_;
  lock.unlock();
  stream->StartWrite(message->request);
  stream.reset();
  lock.lock();
  queue_.Recycle(std::move(message));
}

void CallBatcher::Serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    work_.wait(lock, [this] { return ending_ || unanswered() > 0; });
    if (ending_) break;
    stream_ = open_();
    lock.unlock();
    FailUnanswered(RunStream());
  }
  FailUnanswered(Ending());
}

// Never OK. It may read stream_ without the lock, as only this thread changes that.
absl::Status CallBatcher::RunStream() {
  absl::Status fault;
  const auto on_reply = [&](v1::CallStreamResponse& reply) {
    if (!fault.ok() || OnReply(reply)) return;
    fault = absl::DataLossError("the daemon answered a call that was not made");
    stream_->Cancel();
  };
  const absl::Status ended = stream_->Run([this] { OnWritable(); }, on_reply);
  fault.Update(ended);
  return fault.ok() ? absl::DataLossError("the daemon did not answer the call") : fault;
}

void CallBatcher::OnWritable() {
  std::unique_lock lock(mutex_);
  writable_ = true;
  Flush(lock);
}

// False if an answer belongs to no call.
bool CallBatcher::OnReply(v1::CallStreamResponse& reply) {
  std::unique_lock lock(mutex_);
  for (v1::CallResponse& answer : *reply.mutable_answers()) {
    const uint64_t slot = answer.id();
    if (slot >= slots_.size() || !slots_[slot].done) break;
    answered_.push_back(std::exchange(slots_[slot].done, nullptr));
    answer.set_id(slots_[slot].own_id);
    bytes_ -= slots_[slot].bytes;
    free_slots_.push_back(slot);
  }
  answering_ = true;
  lock.unlock();
  room_.notify_all();

  int count = 0;
  for (const Callback& done : answered_) done(reply.mutable_answers(count++));
  answered_.clear();

  lock.lock();
  answering_ = false;
  Flush(lock);
  return count == reply.answers_size();
}

// The state is reset first, so that a call which a callback submits goes to the next stream.
void CallBatcher::FailUnanswered(const absl::Status& status) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<AsyncCallStream> ended = std::exchange(stream_, nullptr);
  const std::vector<Pending> failed = std::exchange(slots_, {});
  free_slots_.clear();
  bytes_ = 0;
  queue_.Clear();
  writable_ = false;
  lock.unlock();
  room_.notify_all();

  for (const Pending& call : failed) {
    if (call.done) call.done(status);
  }
}

}  // namespace luad::client
