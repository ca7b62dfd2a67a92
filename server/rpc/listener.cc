#include "server/rpc/listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <span>

#include "server/limits.h"
#include "server/log.h"

namespace luad::server {
namespace {

// As gRPC does with the sockets that it accepts itself.
void TuneTcp(int socket) {
  const int on = 1;
  const int patience_ms = std::chrono::milliseconds(kPingTimeout).count();
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience_ms, sizeof patience_ms);
}

}  // namespace

Listener::Listener(Connections& connections)
    : connections_(connections),
      poller_(epoll_create1(EPOLL_CLOEXEC)),
      bell_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Open(const std::vector<Address>& addresses,
                                                         Connections& connections) {
  std::unique_ptr<Listener> listener(new Listener(connections));
  if (!listener->Watch(EPOLL_CTL_ADD, listener->bell_.get(), EPOLLIN | EPOLLET)) {
    return SystemError("cannot listen");
  }
  for (Address address : addresses) {
    absl::StatusOr<File> socket = address.Listen();
    if (!socket.ok()) return socket.status();
    listener->doors_.push_back({address, *std::move(socket)});
    if (!listener->Watch(EPOLL_CTL_ADD, listener->doors_.back().socket.get(), EPOLLIN)) {
      return SystemError("cannot listen on " + address.ToString());
    }
  }
  return listener;
}

Listener::~Listener() {
  stopping_ = true;
  eventfd_write(bell_.get(), 1);
  if (thread_.joinable()) thread_.join();
  for (const Door& door : doors_) door.address.RemoveFile();
}

std::vector<Address> Listener::addresses() const {
  std::vector<Address> addresses;
  addresses.reserve(doors_.size());
  for (const Door& door : doors_) addresses.push_back(door.address);
  return addresses;
}

void Listener::Start(Receiver receiver, std::function<void()> tidy) {
  tidy_ = std::move(tidy);
  receiver_ = std::move(receiver);
  thread_ = std::thread([this] { Run(); });
}

void Listener::Tidy() const { eventfd_write(bell_.get(), 1); }

bool Listener::Watch(int operation, int file, uint32_t events) const {
  epoll_event event = {.events = events, .data = {.fd = file}};
  return epoll_ctl(poller_.get(), operation, file, &event) == 0;
}

void Listener::Run() {
  pthread_setname_np(pthread_self(), "luad-listener");
  std::array<epoll_event, 64> events = {};
  while (!stopping_) {
    const int count = epoll_wait(poller_.get(), events.data(), events.size(), -1);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      const int file = event.data.fd;
      const auto door =
          std::ranges::find(doors_, file, [](const Door& open) { return open.socket.get(); });
      if (door != doors_.end()) {
        Accept(*door);
      } else if (file == bell_.get()) {
        tidy_();
      } else if (!connections_.Weigh(file)) {
        Watch(EPOLL_CTL_DEL, file, 0);
      }
    }
  }
}

void Listener::Accept(const Door& door) {
  const int socket = accept4(door.socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (socket < 0) {
    if (errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM) return;
    Log(LogLevel::kWarn,
        std::string(SystemError("cannot accept a connection, and will keep trying").message()));
    // The client stays in the kernel's queue.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    return;
  }
  if (!connections_.Add(socket)) {
    close(socket);
    return;
  }
  if (!door.address.is_unix()) {
    TuneTcp(socket);
    Watch(EPOLL_CTL_ADD, socket, EPOLLIN | EPOLLET);
  }
  receiver_(door.address, door.socket.get(), socket);
}

}  // namespace luad::server
