#include "runtime/embed/loop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/time/time.h"

namespace luad {

Loop::Loop() : fd_(eventfd(0, EFD_CLOEXEC)) {}

Loop::~Loop() {
  if (fd_ < 0) return;
  Rouse();
  close(fd_);
}

Instant Loop::Turn(Vm& vm) {
  Rouse();
  const Instant due = vm.RunTurn();
  if (due == Pool::kAtOnce || due == Pool::kRetire) return due;
  asleep_ = mailbox_.Sleep();
  return asleep_ ? due : Pool::kAtOnce;
}

void Loop::Sleep(Instant due) const {
  if (!asleep_) return;
  pollfd readable = {.fd = fd_, .events = POLLIN, .revents = 0};
  const timespec timeout = absl::ToTimespec(absl::FromChrono(std::max(due - Now(), Duration(0))));
  ppoll(&readable, 1, due == kNever ? nullptr : &timeout, nullptr);
}

void Loop::Wake() { eventfd_write(fd_, 1); }

// Waiting for a Wake that is on its way means that no poster touches a loop that is awake.
void Loop::Rouse() {
  if (!std::exchange(asleep_, false) || mailbox_.CancelSleep()) return;
  eventfd_t count = 0;
  while (eventfd_read(fd_, &count) != 0 && errno == EINTR) {
  }
}

}  // namespace luad
