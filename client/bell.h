#pragma once

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace luad::client {

// Wakes a thread that waits for descriptors. It rings until it is silenced.
class Bell {
 public:
  Bell() = default;
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;
  ~Bell() { close(descriptor_); }

  // Any thread may ring it, and so may a signal handler.
  void Ring() const { eventfd_write(descriptor_, 1); }

  // Whether it was ringing.
  bool Silence() const {
    eventfd_t rings = 0;
    return eventfd_read(descriptor_, &rings) == 0;
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  const int descriptor_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
};

// Waits until one of the descriptors can be read, and returns the first that can.
template <typename... Descriptors>
int AwaitReadable(Descriptors... descriptors) {
  std::array waits = {pollfd{.fd = descriptors, .events = POLLIN, .revents = 0}...};
  TEMP_FAILURE_RETRY(poll(waits.data(), waits.size(), -1));
  for (const pollfd& wait : waits) {
    if (wait.revents != 0) return wait.fd;
  }
  return -1;
}

}  // namespace luad::client
