// The thread that drives a namespace's requests. It sleeps until a socket, a timer or a message
// wakes it.

#pragma once

#include <cstdint>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "runtime/core/mailbox.h"
#include "runtime/core/timer.h"
#include "runtime/core/turns.h"

namespace luad::http {

// Any thread may post to the mailbox. Sockets, timers and jobs belong to the loop's own thread.
class Loop final : private Mailbox::Reader {
 public:
  class Watcher {
   public:
    // `events` are epoll's. They may be stale, if the socket's number has just been reused.
    virtual void OnReady(int socket, uint32_t events) = 0;

   protected:
    ~Watcher() = default;
  };

  // It gives up by unlinking itself.
  class Job : public ListItem<Turns<Job>> {
   public:
    virtual void OnTurn() = 0;

   protected:
    ~Job() = default;
  };

  Loop() = default;
  ~Loop();

  absl::Status Start();
  // Delivers what has been posted, and ends the thread.
  void Stop();

  Mailbox& mailbox() { return mailbox_; }
  TimerQueue& timers() { return timers_; }
  // Only a few run between two looks at the sockets.
  Turns<Job>& jobs() { return jobs_; }

  void Watch(int socket, uint32_t events, Watcher& watcher);
  void Forget(int socket);

 private:
  void Wake() override;
  void Run();
  void RunJobs();
  [[nodiscard]] int MillisecondsToSleep() const;

  int epoll_ = -1;
  int bell_ = -1;
  Mailbox mailbox_{*this};
  TimerQueue timers_;
  Turns<Job> jobs_;
  std::vector<Watcher*> watchers_;  // By socket.
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace luad::http
