#pragma once

#include <google/protobuf/arena.h>

#include <array>
#include <cstddef>

namespace luad::server {

// A short-lived message. A small one lies wholly on the stack, and a large one is freed in blocks
// and not node by node.
template <typename Message>
class Scratch {
 public:
  Message& operator*() { return *message_; }
  Message* operator->() { return message_; }

 private:
  alignas(std::max_align_t) std::array<char, 2048> first_block_;
  google::protobuf::Arena arena_{first_block_.data(), first_block_.size()};
  Message* message_ = Message::default_instance().New(&arena_);
};

}  // namespace luad::server
