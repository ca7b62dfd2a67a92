// The one thread that drives all requests. It sleeps until a socket, a timer or a message wakes it.

#pragma once

#include <cstdint>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "runtime/core/mailbox.h"
#include "runtime/core/timer.h"

namespace luad::http {

// Any thread may post to the mailbox. Sockets and timers belong to the loop's own thread.
class Loop final : private Mailbox::Reader {
 public:
  class Watcher {
   public:
    // `events` are epoll's. They may be stale, if the socket's number has just been reused.
    virtual void OnReady(int socket, uint32_t events) = 0;

   protected:
    ~Watcher() = default;
  };

  Loop() = default;
  ~Loop();

  absl::Status Start();
  // Delivers what has been posted, and ends the thread.
  void Stop();

  Mailbox& mailbox() { return mailbox_; }
  TimerQueue& timers() { return timers_; }

  void Watch(int socket, uint32_t events, Watcher& watcher);
  void Forget(int socket);

 private:
  void Wake() override;
  void Run();
  [[nodiscard]] int MillisecondsToSleep() const;

  int epoll_ = -1;
  int bell_ = -1;
  Mailbox mailbox_{*this};
  TimerQueue timers_;
  std::vector<Watcher*> watchers_;  // By socket.
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace luad::http
