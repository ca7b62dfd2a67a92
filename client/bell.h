#pragma once

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <limits>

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

// Waits until one of the descriptors can be read, and returns the first that can. At the deadline
// it returns -1.
template <typename... Descriptors>
int AwaitReadableUntil(std::chrono::steady_clock::time_point deadline, Descriptors... descriptors) {
  using Clock = std::chrono::steady_clock;
  std::array waits = {pollfd{.fd = descriptors, .events = POLLIN, .revents = 0}...};
  const auto milliseconds_left = [deadline] {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    return static_cast<int>(std::clamp<int64_t>(left.count(), 0, std::numeric_limits<int>::max()));
  };
  int ready = 0;
  do {
    ready =
        static_cast<int>(TEMP_FAILURE_RETRY(poll(waits.data(), waits.size(), milliseconds_left())));
  } while (ready == 0 && Clock::now() < deadline);
  for (const pollfd& wait : waits) {
    if (wait.revents != 0) return wait.fd;
  }
  return -1;
}

template <typename... Descriptors>
int AwaitReadable(Descriptors... descriptors) {
  return AwaitReadableUntil(std::chrono::steady_clock::time_point::max(), descriptors...);
}

}  // namespace luad::client
