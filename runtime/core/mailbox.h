// The one way to reach a VM from another thread.

#pragma once

#include <atomic>
#include <mutex>
#include <utility>

namespace luad {

// Something that wakes a VM. Its owner keeps it alive until it is delivered, so a mailbox holds
// nothing that is not already counted against some limit.
class Message {
 protected:
  ~Message() = default;

 private:
  friend class Mailbox;
  // Runs on the VM's thread, between slices. It may destroy the message.
  virtual void Deliver() = 0;

  Message* next_ = nullptr;
};

// Any thread may post. The other calls belong to whoever runs the VM.
class Mailbox {
 public:
  // Whoever runs the VM.
  class Reader {
   public:
    // Mail came while the reader slept. Called once for each Sleep, on the posting thread.
    virtual void Wake() = 0;

   protected:
    ~Reader() = default;
  };

  explicit Mailbox(Reader& reader) : reader_(reader) {}

  void Post(Message& message);

  // Posts a message that runs `call`.
  template <typename Call>
  void PostCall(Call call) {
    struct CallMessage final : Message {
      explicit CallMessage(Call&& moved) : call(std::move(moved)) {}
      void Deliver() override {
        call();
        delete this;
      }
      Call call;
    };
    Post(*new CallMessage(std::move(call)));
  }

  // Delivers what has been posted so far, in order.
  void DeliverAll();

  // Asks for a Wake at the next post. Fails if there is mail already.
  bool Sleep();
  // Takes that request back. Fails if a Wake is on its way.
  bool CancelSleep();

 private:
  Reader& reader_;
  std::mutex mutex_;
  std::atomic<Message*> first_ = nullptr;  // Atomic only to see without the lock that it is null.
  Message* last_ = nullptr;
  bool asleep_ = true;
};

}  // namespace luad
