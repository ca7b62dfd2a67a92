#include "client/commands/follow.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"

namespace luad::client {
namespace {

constexpr absl::Duration kDefaultReconnect = absl::Seconds(30);
constexpr absl::Duration kRetryInterval = absl::Milliseconds(200);

// The events of one job or service, over any number of calls.
class Events {
 public:
  Events(Printer& printer, v1::WatchRequest request)
      : printer_(printer), request_(std::move(request)) {}

  // Prints the events that there are now. Unlike Await, its success shows that the daemon is there.
  absl::Status CatchUp(const Client& client) { return Watch(client, true, absl::InfiniteFuture()); }

  absl::Status Await(const Client& client, absl::Time deadline) {
    return outcome_ ? absl::OkStatus() : Watch(client, false, deadline);
  }

  [[nodiscard]] ExitStatus outcome() const { return outcome_.value_or(ExitStatus::kSuccess); }

 private:
  absl::Status Watch(const Client& client, bool no_follow, absl::Time deadline) {
    request_.set_no_follow(no_follow);
    const v1::WatchRequest request = request_;
    return client.Watch(
        request, [this](const auto& event) { return Show(event); }, deadline);
  }

  absl::Status Show(const v1::WatchResponse& event) {
    request_.set_after(std::max(request_.after(), event.number()));
    if (event.has_finished()) outcome_ = ExitStatusOfReply(event.finished());
    if (event.has_progress()) {
      // Progress has no number, so each call gives the latest again.
      const std::pair progress(event.progress().done(), event.progress().total());
      if (std::exchange(progress_, progress) == progress) return absl::OkStatus();
    }
    return printer_.Event(event);
  }

  Printer& printer_;
  v1::WatchRequest request_;
  std::optional<std::pair<double, double>> progress_;
  std::optional<ExitStatus> outcome_;
};

}  // namespace

void Follower::Declare(CommandLine& line) {
  line.Duration("--reconnect", reconnect_,
                "How long to wait for a daemon that went away; 30s by default");
}

absl::StatusOr<ExitStatus> Follower::Follow(const Context& context, v1::WatchRequest request,
                                            std::optional<std::chrono::nanoseconds> timeout) const {
  const absl::Duration patience = reconnect_ ? absl::FromChrono(*reconnect_) : kDefaultReconnect;
  const absl::Time deadline =
      timeout ? absl::Now() + absl::FromChrono(*timeout) : absl::InfiniteFuture();
  const bool follow = !request.no_follow();
  request.set_packed(true);
  Events events(context.printer, std::move(request));

  absl::Status status = events.CatchUp(context.client);
  if (!status.ok()) return status;
  if (follow) status = events.Await(context.client, deadline);

  while (absl::IsUnavailable(status) && patience > absl::ZeroDuration()) {
    context.console.EndProgress();
    context.console.Notice(
        fmt::format("lost the daemon; waiting up to {} for it", absl::FormatDuration(patience)));
    const absl::Time give_up = absl::Now() + patience;
    std::unique_ptr<Client> client;
    while (absl::IsUnavailable(status)) {
      if (absl::Now() >= deadline) return absl::DeadlineExceededError("the time is up");
      if (absl::Now() >= give_up) return AsUnreachable(status);
      absl::SleepFor(kRetryInterval);
      client = context.reconnect();
      if (client != nullptr) status = events.CatchUp(*client);
    }
    if (status.ok()) status = events.Await(*client, deadline);
  }
  if (!status.ok()) return status;
  return events.outcome();
}

}  // namespace luad::client
