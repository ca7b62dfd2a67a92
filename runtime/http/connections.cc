#include "runtime/http/connections.h"

#include <sys/epoll.h>

#include <vector>

#include "absl/container/inlined_vector.h"

namespace luad::http {
namespace {

constexpr size_t kTransfersPerLane = 32;

}  // namespace

class Connections::Lane final : public ListItem<> {
 public:
  Lane(Connections& all, Lanes& group) : all_(all), group_(group) {
    group_.with_room.push_front(*this);
    curl_share_setopt(cache_.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    curl_share_setopt(cache_.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
  }

  ~Lane() {
    for (const size_t payer : kept_) all_.kept_.GiveBack(payer);
  }

  bool Add(CURL* transfer, size_t payer) {
    if (transfers_ >= kept_.size() && all_.kept_.Take(payer) == Places::Result::kTaken) {
      kept_.push_back(payer);
    }
    curl_easy_setopt(transfer, CURLOPT_FORBID_REUSE, transfers_ >= kept_.size() ? 1L : 0L);
    curl_easy_setopt(transfer, CURLOPT_SHARE, cache_.get());
    // Without the lane's cache it would use the multi handle's, which is everybody's.
    if (!cache_ || curl_multi_add_handle(all_.multi_.get(), transfer) != CURLM_OK) return false;
    idle_timer_.Disarm();
    if (++transfers_ == kTransfersPerLane) unlink();
    return true;
  }

  void Remove(CURL* transfer) {
    curl_multi_remove_handle(all_.multi_.get(), transfer);
    if (transfers_-- == kTransfersPerLane) group_.with_room.push_front(*this);
    if (transfers_ > 0) return;
    all_.loop_.timers().Arm(idle_timer_, kept_.empty() ? Now() : After(Now(), all_.keep_alive_));
  }

  std::list<Lane>::iterator place;

 private:
  void OnIdle() { group_.all.erase(place); }

  Connections& all_;
  Lanes& group_;
  size_t transfers_ = 0;
  std::vector<size_t> kept_;  // Who took each of its places among the kept connections.
  MethodTimer<Lane, &Lane::OnIdle> idle_timer_{*this};
  Owned<CURLSH, curl_share_cleanup> cache_{curl_share_init()};
};

Connections::Connections(Loop& loop, Places& kept, Duration keep_alive)
    : loop_(loop), kept_(kept), keep_alive_(keep_alive) {
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, OnSocketChange);
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, OnTimerChange);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
  // It applies to each cache.
  curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, long{kTransfersPerLane});
}

Connections::~Connections() = default;

Connections::Lane* Connections::Add(CURL* transfer, const Script* owner, size_t payer,
                                    const Origin& origin, User& user) {
  Lanes& group = lanes_[owner][origin];
  if (group.with_room.empty()) {
    const auto place = group.all.emplace(group.all.end(), *this, group);
    place->place = place;
  }
  Lane& lane = group.with_room.front();
  curl_easy_setopt(transfer, CURLOPT_PRIVATE, &user);
  return lane.Add(transfer, payer) ? &lane : nullptr;
}

void Connections::Remove(Lane& lane, CURL* transfer) { lane.Remove(transfer); }

void Connections::Close(const Script* owner) { lanes_.erase(owner); }

// Neither reports a failure, after which libcurl would abort every transfer and refuse to go on.
// A socket that cannot be watched leaves its request to the timeout.
int Connections::OnSocketChange(CURL* /*transfer*/, curl_socket_t socket, int what, void* self,
                                void* /*socket_data*/) {
  Connections& all = *static_cast<Connections*>(self);
  uint32_t events = 0;
  if ((what & CURL_POLL_IN) != 0) events |= EPOLLIN;
  if ((what & CURL_POLL_OUT) != 0) events |= EPOLLOUT;
  events != 0 ? all.loop_.Watch(socket, events, all) : all.loop_.Forget(socket);
  return 0;
}

int Connections::OnTimerChange(CURLM* /*multi*/, long milliseconds, void* self) {
  Connections& all = *static_cast<Connections*>(self);
  all.loop_.timers().Arm(
      all.timer_, milliseconds < 0 ? kNever : Now() + std::chrono::milliseconds(milliseconds));
  return 0;
}

// An error counts as readiness, so that libcurl meets it itself and a stale one does no harm.
void Connections::OnReady(int socket, uint32_t events) {
  Act(socket, ((events & ~EPOLLOUT) != 0 ? CURL_CSELECT_IN : 0) |
                  ((events & ~EPOLLIN) != 0 ? CURL_CSELECT_OUT : 0));
}

void Connections::Act(curl_socket_t socket, int readiness) {
  int ignored = 0;
  curl_multi_socket_action(multi_.get(), socket, readiness, &ignored);
  // All are read first, because libcurl walks those that are left whenever a transfer is removed.
  absl::InlinedVector<std::pair<User*, CURLcode>, 4> finished;
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &ignored)) {
    void* user = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &user);
    finished.emplace_back(static_cast<User*>(user), message->data.result);
  }
  for (const auto& [user, code] : finished) user->OnFinished(code);
}

}  // namespace luad::http
