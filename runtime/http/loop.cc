#include "runtime/http/loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <system_error>

namespace luad::http {
namespace {

// A job starts a request, which with a new TLS connection takes about a millisecond.
constexpr int kJobsAtOnce = 8;

constexpr const char* kCannotStart = "cannot start the HTTP client";

}  // namespace

Loop::~Loop() {
  close(bell_);
  close(epoll_);
}

absl::Status Loop::Start() {
  epoll_ = epoll_create1(EPOLL_CLOEXEC);
  bell_ = eventfd(0, EFD_CLOEXEC);
  // Each write is an edge, so the bell never needs to be read.
  epoll_event event = {.events = EPOLLIN | EPOLLET, .data = {.fd = bell_}};
  if (epoll_ < 0 || bell_ < 0 || epoll_ctl(epoll_, EPOLL_CTL_ADD, bell_, &event) != 0) {
    return absl::ErrnoToStatus(errno, kCannotStart);
  }
  // The thread inherits the mask: the host's signals are not for it, and SIGPIPE must do nothing.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  absl::Status status;
  try {
    thread_ = std::thread([this] { Run(); });
  } catch (const std::system_error& error) {
    status = absl::ErrnoToStatus(error.code().value(), kCannotStart);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return status;
}

void Loop::Stop() {
  if (!thread_.joinable()) return;
  mailbox_.PostCall([this] { stopped_ = true; });
  thread_.join();
}

void Loop::Watch(int socket, uint32_t events, Watcher& watcher) {
  watchers_.resize(std::max<size_t>(watchers_.size(), socket + 1));
  const bool known = std::exchange(watchers_[socket], &watcher) != nullptr;
  epoll_event event = {.events = events, .data = {.fd = socket}};
  epoll_ctl(epoll_, known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, socket, &event);
}

void Loop::Forget(int socket) {
  if (std::cmp_greater_equal(socket, watchers_.size())) return;
  watchers_[socket] = nullptr;
  epoll_ctl(epoll_, EPOLL_CTL_DEL, socket, nullptr);
}

void Loop::Wake() { eventfd_write(bell_, 1); }

void Loop::Run() {
  pthread_setname_np(pthread_self(), "luad-http");
  std::array<epoll_event, 64> events{};
  while (!stopped_) {
    const int timeout = jobs_.empty() && mailbox_.Sleep() ? MillisecondsToSleep() : 0;
    const int count = epoll_wait(epoll_, events.data(), events.size(), timeout);
    mailbox_.CancelSleep();
    for (int i = 0; i < count; ++i) {
      const int socket = events[i].data.fd;
      if (socket == bell_ || watchers_[socket] == nullptr) continue;
      watchers_[socket]->OnReady(socket, events[i].events);
    }
    mailbox_.DeliverAll();
    RunJobs();
    timers_.FireDue(Now());
  }
}

void Loop::RunJobs() {
  for (int left = kJobsAtOnce; left > 0; --left) {
    if (Job* job = jobs_.Pop()) job->OnTurn();
  }
}

int Loop::MillisecondsToSleep() const {
  if (timers_.next() == kNever) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(timers_.next() - Now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT_MAX));
}

}  // namespace luad::http
