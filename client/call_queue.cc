#include "client/call_queue.h"

#include <utility>

namespace luad::client {
namespace {

// Several messages in flight let the daemon work on one while the next is made.
constexpr int kMessageCalls = 256;
// Only a single call may pass it. The daemon hands messages above 256 KiB to another thread.
constexpr size_t kMessageBytes = size_t{128} << 10;

// A cleared message keeps the largest call that each of its slots has had.
constexpr size_t kReusedBytes = size_t{1} << 20;
constexpr size_t kSpares = 16;

}  // namespace

void CallQueue::Push(const v1::CallRequest& call, size_t bytes, uint64_t id) {
  if (messages_.empty() || messages_.back()->request.calls_size() == kMessageCalls ||
      messages_.back()->bytes + bytes > kMessageBytes) {
    if (spares_.empty()) spares_.push_back(std::make_unique<Message>());
    messages_.push_back(std::move(spares_.back()));
    spares_.pop_back();
  }
  Message& message = *messages_.back();
  v1::CallRequest& copy = *message.request.add_calls();
  copy.MergeFrom(call);
  copy.set_id(id);
  message.bytes += bytes;
}

std::unique_ptr<CallQueue::Message> CallQueue::Pop() {
  std::unique_ptr<Message> message = std::move(messages_.front());
  messages_.pop_front();
  return message;
}

void CallQueue::Recycle(std::unique_ptr<Message> message) {
  message->earlier_bytes += std::exchange(message->bytes, 0);
  if (message->earlier_bytes > kReusedBytes || spares_.size() == kSpares) return;
  message->request.Clear();
  spares_.push_back(std::move(message));
}

}  // namespace luad::client
