#include "runtime/http/connections.h"

#include <sys/epoll.h>

#include "runtime/http/owned.h"

namespace luad::http {
namespace {

constexpr long kTransfersPerLane = 32;

}  // namespace

class Connections::Lane final : public ListItem<>, private Loop::Watcher {
 public:
  Lane(Connections& all, List<Lane>& with_room) : all_(all), with_room_(with_room) {
    with_room_.push_front(*this);
    curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, OnSocketChange);
    curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, OnTimerChange);
    curl_multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
    curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, kTransfersPerLane);
  }

  ~Lane() {
    multi_.reset();
    all_.kept_ -= kept_;
  }

  bool Add(CURL* transfer) {
    if (transfers_ >= kept_ && all_.kept_ < all_.limits_.kept_connections) {
      ++kept_;
      ++all_.kept_;
    }
    curl_easy_setopt(transfer, CURLOPT_FORBID_REUSE, transfers_ >= kept_ ? 1L : 0L);
    if (curl_multi_add_handle(multi_.get(), transfer) != CURLM_OK) return false;
    idle_timer_.Disarm();
    if (++transfers_ == kTransfersPerLane) unlink();
    return true;
  }

  void Remove(CURL* transfer) {
    curl_multi_remove_handle(multi_.get(), transfer);
    if (transfers_-- == kTransfersPerLane) with_room_.push_front(*this);
    if (transfers_ == 0)
      all_.loop_.timers().Arm(idle_timer_, After(Now(), all_.limits_.keep_alive));
  }

  std::list<Lane>::iterator place;

 private:
  // Neither reports a failure, after which libcurl would abort the whole lane and refuse to go on.
  // A socket that cannot be watched leaves its request to the timeout.
  static int OnSocketChange(CURL* /*transfer*/, curl_socket_t socket, int what, void* data,
                            void* /*socket_data*/) {
    Lane& lane = *static_cast<Lane*>(data);
    uint32_t events = 0;
    if ((what & CURL_POLL_IN) != 0) events |= EPOLLIN;
    if ((what & CURL_POLL_OUT) != 0) events |= EPOLLOUT;
    events != 0 ? lane.all_.loop_.Watch(socket, events, lane) : lane.all_.loop_.Forget(socket);
    return 0;
  }

  static int OnTimerChange(CURLM* /*multi*/, long milliseconds, void* data) {
    Lane& lane = *static_cast<Lane*>(data);
    lane.all_.loop_.timers().Arm(
        lane.timer_, milliseconds < 0 ? kNever : Now() + std::chrono::milliseconds(milliseconds));
    return 0;
  }

  // An error counts as readiness, so that libcurl meets it itself and a stale one does no harm.
  void OnReady(int socket, uint32_t events) override {
    Act(socket, ((events & ~EPOLLOUT) != 0 ? CURL_CSELECT_IN : 0) |
                    ((events & ~EPOLLIN) != 0 ? CURL_CSELECT_OUT : 0));
  }

  void OnTimer() { Act(CURL_SOCKET_TIMEOUT, 0); }
  void OnIdle() { all_.lanes_.erase(place); }

  void Act(curl_socket_t socket, int readiness) {
    int ignored = 0;
    curl_multi_socket_action(multi_.get(), socket, readiness, &ignored);
    while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &ignored)) {
      void* user = nullptr;
      curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &user);
      static_cast<User*>(user)->OnFinished(message->data.result);
    }
  }

  Connections& all_;
  List<Lane>& with_room_;
  long transfers_ = 0;
  long kept_ = 0;  // Its share of HttpLimits::kept_connections.
  MethodTimer<Lane, &Lane::OnTimer> timer_{*this};
  MethodTimer<Lane, &Lane::OnIdle> idle_timer_{*this};
  Owned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
};

Connections::Connections(Loop& loop, const HttpLimits& limits) : loop_(loop), limits_(limits) {}

Connections::~Connections() = default;

Connections::Lane* Connections::Add(CURL* transfer, const Origin& origin, User& user) {
  List<Lane>& with_room = with_room_[origin];
  if (with_room.empty()) {
    const auto place = lanes_.emplace(lanes_.end(), *this, with_room);
    place->place = place;
  }
  Lane& lane = with_room.front();
  curl_easy_setopt(transfer, CURLOPT_PRIVATE, &user);
  return lane.Add(transfer) ? &lane : nullptr;
}

void Connections::Remove(Lane& lane, CURL* transfer) { lane.Remove(transfer); }

}  // namespace luad::http
