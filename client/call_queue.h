// Calls that wait to be written, gathered into messages. For one thread at a time.

#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "luad/v1/luad.pb.h"

namespace luad::client {

class CallQueue {
 public:
  struct Message {
    v1::CallStreamRequest request;
    size_t bytes = 0;
    size_t earlier_bytes = 0;  // Of its uses before this one.
  };

  // Copies `call`, which takes `bytes` of a message, and gives the copy this `id`.
  void Push(const v1::CallRequest& call, size_t bytes, uint64_t id);

  [[nodiscard]] bool empty() const { return messages_.empty(); }
  // Whether the first message will get no more calls.
  [[nodiscard]] bool has_full_message() const { return messages_.size() > 1; }

  std::unique_ptr<Message> Pop();
  // Takes back a message that has been written, so that small calls allocate nothing.
  void Recycle(std::unique_ptr<Message> message);
  void Clear() { messages_.clear(); }

 private:
  std::deque<std::unique_ptr<Message>> messages_;
  std::vector<std::unique_ptr<Message>> spares_;
};

}  // namespace luad::client
