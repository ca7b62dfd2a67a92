// Send and Receive.

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "luad/packed.h"
#include "server/handlers/form.h"
#include "server/handlers/routes.h"
#include "server/plain.h"

namespace luad::server {
namespace {

// A call that moves values through a port, and gives up on a timeout or an abort.
template <typename Request>
class ChannelHandler : public HandlerOf<Request> {
 public:
  ChannelHandler(Call& call, const Host* host) : HandlerOf<Request>(call), host_(*host) {}

  void OnAbort(Abort why) final {
    client_gone_ = why != Abort::kShutdown;
    GiveUp(StatusFor(why));
  }

 protected:
  // The result of a transfer that had to wait.
  virtual void OnTransfer(TransferResult result) = 0;
  // Ends the call, with no transfer pending.
  virtual void Fail(const absl::Status& status) { this->call().Finish(status); }

  absl::Status Open(const Request& request, ChannelUse use) {
    const absl::StatusOr<Duration> timeout = ReadTimeout(request);
    if (!timeout.ok()) return timeout.status();
    timeout_ = *timeout;
    auto port =
        host_.runtime.OpenChannel(this->call().identity().name_space, request.channel(), use);
    if (!port.ok()) return port.status();
    port_ = *std::move(port);
    return absl::OkStatus();
  }

  ChannelPort::Callback Callback() {
    return [this](TransferResult result) {
      this->call().Post([this, result] { OnTransfer(result); });
    };
  }

  // To be called when a transfer has answered kPending.
  void Wait() {
    if (!reason_to_stop_.ok()) return GiveUp(reason_to_stop_);
    waiting_since_ = std::chrono::steady_clock::now();
    if (timeout_ != kForever && !std::exchange(timing_, true)) CheckTimeoutAfter(timeout_);
  }

  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] ChannelPort& port() const { return *port_; }
  [[nodiscard]] bool client_gone() const { return client_gone_; }

 private:
  // The timeout is for each wait, so that a batch can go at a slow receiver's pace.
  void CheckTimeoutAfter(Duration delay) {
    this->call().After(delay, [this] {
      const Duration left = timeout_ - (std::chrono::steady_clock::now() - waiting_since_);
      if (left > Duration::zero()) return CheckTimeoutAfter(left);
      GiveUp(absl::DeadlineExceededError(
          fmt::format("timed out after {} of waiting for the channel", FormatDuration(timeout_))));
    });
  }

  // If it is too late to withdraw, OnTransfer follows.
  void GiveUp(const absl::Status& reason) {
    reason_to_stop_ = reason;
    if (port_->Withdraw()) Fail(reason);
  }

  const Host& host_;
  std::unique_ptr<ChannelPort> port_;
  Duration timeout_ = kForever;
  std::chrono::steady_clock::time_point waiting_since_;
  bool timing_ = false;
  absl::Status reason_to_stop_;
  bool client_gone_ = false;
};

class SendHandler final : public ChannelHandler<v1::SendRequest> {
 public:
  using ChannelHandler::ChannelHandler;

  absl::Status OnRequest(v1::SendRequest& request) override {
    // Every value is checked first, so that a bad one queues none.
    absl::Status status = TakeValues(request);
    if (status.ok()) status = Open(request, ChannelUse::kSend);
    if (!status.ok()) return status;
    close_ = request.close();
    OnTransfer(SendRest());
    return absl::OkStatus();
  }

 private:
  absl::Status TakeValues(v1::SendRequest& request) {
    const bool plain = request.has_value();
    const bool one = !request.packed_value().empty();
    batch_ = !request.packed_values().empty();
    const int forms = int{plain} + int{one} + int{batch_};
    if (forms > 1 || (forms == 0 && !request.close())) {
      return absl::InvalidArgumentError("set one of `value`, `packed_value` and `packed_values`");
    }
    if (plain) {
      absl::StatusOr<std::string> packed = PlainToPacked(request.value(), "value");
      return packed.ok() ? Take(*std::move(packed)) : packed.status();
    }
    if (one) return Take(std::move(*request.mutable_packed_value()));
    const size_t count = request.packed_values_size();
    if (absl::Status room = call().Reserve(count * sizeof(std::string)); !room.ok()) return room;
    values_.reserve(count);
    for (std::string& packed : *request.mutable_packed_values()) {
      if (absl::Status status = Take(std::move(packed)); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

  absl::Status Take(std::string packed) {
    constexpr std::string_view kPackedNil = "\xc0";
    const std::string root = batch_ ? fmt::format("value {}", values_.size() + 1) : "value";
    if (packed == kPackedNil) return absl::InvalidArgumentError(root + ": null cannot be sent");
    return ValidatePacked(values_.emplace_back(std::move(packed)), root, host().shared.value);
  }

  // Queues values until one is not taken at once.
  TransferResult SendRest() {
    for (; queued_ < values_.size(); ++queued_) {
      const TransferResult result = port().Send(std::move(values_[queued_]), Callback());
      if (result != TransferResult::kDone) return result;
    }
    return TransferResult::kDone;
  }

  void OnTransfer(TransferResult result) override {
    if (result == TransferResult::kDone && queued_ < values_.size()) {
      ++queued_;
      result = SendRest();
    }
    switch (result) {
      case TransferResult::kPending:
        return Wait();
      case TransferResult::kClosed:
        return Fail(absl::FailedPreconditionError("the channel is closed"));
      case TransferResult::kNoMemory:
        return Fail(absl::ResourceExhaustedError(
            host().shared.namespace_share.Refusal(FormatBytes(host().shared.named_channel_bytes) +
                                                  " in named channels (--channel-memory)")));
      case TransferResult::kDone:
        if (close_) port().Close();
        return call().Reply(v1::SendResponse());
    }
  }

  void Fail(const absl::Status& status) override {
    if (!batch_) return call().Finish(status);
    call().Finish(
        {status.code(), fmt::format("{}; {} of {} values were queued",
                                    std::string(status.message()), queued_, values_.size())});
  }

  std::vector<std::string> values_;
  size_t queued_ = 0;
  bool batch_ = false;
  bool close_ = false;
};

class ReceiveHandler final : public ChannelHandler<v1::ReceiveRequest> {
 public:
  using ChannelHandler::ChannelHandler;

  absl::Status OnRequest(v1::ReceiveRequest& request) override {
    if (absl::Status opened = Open(request, ChannelUse::kReceive); !opened.ok()) return opened;
    packed_ = request.packed();
    OnTransfer(port().Receive(Callback()));
    return absl::OkStatus();
  }

  void OnFinished(bool sent) override {
    if (replied_with_value_ && !sent) port().PutBack();
  }

 private:
  void OnTransfer(TransferResult result) override {
    if (result == TransferResult::kPending) return Wait();
    const size_t bytes = result == TransferResult::kDone ? port().received().size() : 0;
    Form(packed_, host().limits).Convert(call(), bytes, [this, result] { Reply(result); });
  }

  void Reply(TransferResult result) {
    Scratch<v1::ReceiveResponse> reply;
    if (result != TransferResult::kDone) {
      reply->set_closed(true);
    } else if (const absl::Status status = WriteValue(*reply); status.ok()) {
      replied_with_value_ = true;
    } else {
      port().PutBack();
      return Fail(status);
    }
    call().Reply(*reply);
  }

  absl::Status WriteValue(v1::ReceiveResponse& reply) {
    if (client_gone()) return absl::CancelledError();
    if (packed_) {
      reply.set_packed_value(port().received());
      return absl::OkStatus();
    }
    const absl::Status status =
        PackedToPlain(port().received(), "value", host().limits.message_bytes - kReplyOverheadBytes,
                      *reply.mutable_value());
    return status.ok() ? status : absl::FailedPreconditionError(status.message());
  }

  bool packed_ = false;
  bool replied_with_value_ = false;
};

}  // namespace

Route SendRoute(const Host* host) {
  return MakeRoute<SendHandler>("luad.v1.Luad.Send", Role::kCall, host);
}

Route ReceiveRoute(const Host* host) {
  return MakeRoute<ReceiveHandler>("luad.v1.Luad.Receive", Role::kRun, host);
}

}  // namespace luad::server
