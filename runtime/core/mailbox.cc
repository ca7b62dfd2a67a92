#include "runtime/core/mailbox.h"

namespace luad {

void Mailbox::Post(Message& message) {
  message.next_ = nullptr;
  std::unique_lock lock(mutex_);
  if (last_ == nullptr) {
    first_.store(&message, std::memory_order_relaxed);
  } else {
    last_->next_ = &message;
  }
  last_ = &message;
  const bool wake = std::exchange(asleep_, false);
  lock.unlock();
  // A reader that is awake may destroy the mailbox from here on. One that sleeps cannot.
  if (wake) reader_.Wake();
}

void Mailbox::DeliverAll() {
  if (first_.load(std::memory_order_relaxed) == nullptr) return;
  Message* message = nullptr;
  {
    const std::lock_guard lock(mutex_);
    message = first_.load(std::memory_order_relaxed);
    first_.store(nullptr, std::memory_order_relaxed);
    last_ = nullptr;
  }
  while (message != nullptr) std::exchange(message, message->next_)->Deliver();
}

bool Mailbox::Sleep() {
  const std::lock_guard lock(mutex_);
  asleep_ = last_ == nullptr;
  return asleep_;
}

bool Mailbox::CancelSleep() {
  const std::lock_guard lock(mutex_);
  return std::exchange(asleep_, false);
}

}  // namespace luad
