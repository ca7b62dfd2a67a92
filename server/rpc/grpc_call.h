// Calls on gRPC's completion queue. Only server.cc includes this.

#pragma once

#include <grpc/grpc.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/async_stream.h>
#include <grpcpp/support/async_unary_call.h>
#include <grpcpp/support/byte_buffer.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "common/utf8.h"
#include "server/access/gate.h"
#include "server/rpc/grpc_service.h"
#include "server/rpc/grpc_tag.h"
#include "server/rpc/handler.h"

namespace luad::server {

class GrpcCall;

// What a call needs of its server.
class CallOwner {
 public:
  virtual grpc::ServerCompletionQueue& queue() = 0;
  [[nodiscard]] virtual size_t message_bytes() const = 0;
  [[nodiscard]] virtual bool shutting_down() const = 0;
  // Runs `work` on the network thread. Any thread may call it.
  virtual void Post(std::function<void()> work) = 0;
  // Runs `work` on a thread where it may take long.
  virtual void PostAside(std::function<void()> work) = 0;
  // As Call::Defer.
  virtual void Defer(std::function<void()> work) = 0;
  // A client has made the call. An error refuses it.
  virtual absl::StatusOr<Identity> Admit(GrpcCall& call) = 0;
  // Nothing refers to the call any more.
  virtual void Destroy(GrpcCall& call) = 0;

 protected:
  ~CallOwner() = default;
};

// A call from before it arrives until its last tag has come back.
class GrpcCall : public Call {
 public:
  GrpcCall(CallOwner& owner, const Method& method) : owner_(owner), method_(method) {}

  // Waits for a client to make this call.
  virtual void Await() = 0;

  [[nodiscard]] const Method& method() const { return method_; }

  [[nodiscard]] const Identity& identity() const final { return identity_; }

  // The views last as long as the call.
  [[nodiscard]] absl::StatusOr<Credentials> ReadCredentials() const {
    std::optional<std::string_view> authorization;
    std::optional<std::string_view> name_space;
    for (const auto& [name, value] : context_.client_metadata()) {
      auto* slot = name == "authorization"    ? &authorization
                   : name == "luad-namespace" ? &name_space
                                              : nullptr;
      if (slot == nullptr) continue;
      // A proxy may have added one, and mean the other to be ignored.
      if (slot->has_value()) {
        return absl::InvalidArgumentError(
            fmt::format("the header `{}` is given twice", std::string(name.data(), name.size())));
      }
      slot->emplace(value.data(), value.size());
    }
    return Credentials{authorization.value_or(""), name_space};
  }

  void Interrupt(Abort why) {
    if (handler_ && !ended_ && !evicted_) handler_->OnAbort(why);
  }

  // Ends the call for its client now, with UNAUTHENTICATED, and drops what waits to be sent. Finish
  // would wait for the handler, and for a client that does not read.
  void Evict(const char* why) {
    if (evicted_ || handler_->OutlivesToken()) return;
    grpc_call_cancel_with_status(context_.c_call(), GRPC_STATUS_UNAUTHENTICATED, why, nullptr);
    Interrupt(Abort::kEvicted);
    evicted_ = true;
  }

  void Reply(const google::protobuf::Message& last) final {
    grpc::ByteBuffer bytes;
    if (const absl::Status fits = Serialize(last, bytes); !fits.ok()) return Finish(fits);
    if (BeginEnd()) End(&bytes, grpc::Status::OK);
  }

  void Finish(const absl::Status& status) final {
    if (BeginEnd()) End(nullptr, ToGrpc(status));
  }

  void Post(std::function<void()> work) final { owner_.Post(UnlessEnded(std::move(work))); }
  void Defer(std::function<void()> work) final { owner_.Defer(UnlessEnded(std::move(work))); }

  void After(Duration delay, std::function<void()> work) final {
    Hold();
    timer_ = Timer::Start(owner_.queue(), delay, [this, work = std::move(work)](bool due) {
      timer_ = nullptr;
      if (due && !ended_) work();
      Release();
    });
  }

  [[nodiscard]] bool ShuttingDown() const final { return owner_.shutting_down(); }

 protected:
  // A tag that calls a member. The call stays alive from Arm until the tag has come back.
  template <typename Self, void (Self::*kMember)(bool)>
  class MemberTag final : public Tag {
   public:
    explicit MemberTag(Self* self) : self_(self) {}

    Tag* Arm() {
      self_->Hold();
      return this;
    }

    void Complete(bool ok) override {
      (self_->*kMember)(ok);
      self_->Release();
    }

   private:
    Self* self_;
  };

  // Sends `last`, if there is one, and the status, with finish_tag().
  virtual void End(grpc::ByteBuffer* last, const grpc::Status& status) = 0;

  template <typename Responder>
  void AwaitWith(Responder& responder) {
    // gRPC never returns this tag for a call that does not arrive, so it is armed on arrival.
    context_.AsyncNotifyWhenDone(static_cast<Tag*>(&done_tag_));
    method_.service.Await(method_, context_, request_, responder, owner_.queue(),
                          arrival_tag_.Arm());
  }

  absl::Status Serialize(const google::protobuf::Message& message, grpc::ByteBuffer& bytes) const {
    const size_t size = message.ByteSizeLong();
    if (size > owner_.message_bytes()) {
      return absl::ResourceExhaustedError("the reply would pass the limit on one message, " +
                                          FormatBytes(owner_.message_bytes()));
    }
    const grpc::Slice slice(size);
    message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
    grpc::ByteBuffer(&slice, 1).Swap(&bytes);
    return absl::OkStatus();
  }

  // Makes and serializes a message off the network thread, and then runs `send` on it.
  void MakeAside(Maker make, std::function<void(const absl::Status&, grpc::ByteBuffer&)> send) {
    Hold();
    owner_.PostAside([this, make = std::move(make), send = std::move(send)]() mutable {
      google::protobuf::Arena arena;
      grpc::ByteBuffer bytes;
      const absl::Status made =
          client_gone_ ? absl::CancelledError() : Serialize(make(arena), bytes);
      owner_.Post([this, send = std::move(send), made, bytes]() mutable {
        send(made, bytes);
        Release();
      });
    });
  }

  // Marks the call as ended. False if it was already.
  bool BeginEnd() { return !std::exchange(ended_, true); }

  static grpc::Status ToGrpc(const absl::Status& status) {
    // Clients refuse 8 KiB of headers, and a byte of text can take three there.
    constexpr size_t kStatusTextBytes = 1024;
    return {static_cast<grpc::StatusCode>(status.code()),
            Abridge(ToUtf8(std::string(status.message())), kStatusTextBytes)};
  }

  // Hands request() to the handler.
  void Deliver() {
    grpc::Slice slice;
    if (!request_.TrySingleSlice(&slice).ok() && !request_.DumpToSingleSlice(&slice).ok()) {
      return Finish(absl::InternalError("the request cannot be read"));
    }
    request_.Clear();
    const absl::Status status =
        handler_->OnRequestBytes({reinterpret_cast<const char*>(slice.begin()), slice.size()});
    if (!status.ok()) Finish(status);
  }

  grpc::ServerContext& context() { return context_; }
  grpc::ByteBuffer& request() { return request_; }
  Handler& handler() { return *handler_; }
  Tag* finish_tag() { return finish_tag_.Arm(); }
  [[nodiscard]] bool ended() const { return ended_; }

 private:
  void Hold() { ++references_; }

  void Release() {
    if (--references_ == 0) owner_.Destroy(*this);
  }

  // The result keeps the call alive, and must be run once.
  std::function<void()> UnlessEnded(std::function<void()> work) {
    Hold();
    return [this, work = std::move(work)] {
      if (!ended_) work();
      Release();
    };
  }

  void OnArrival(bool ok) {
    if (!ok) return;
    done_tag_.Arm();

    absl::StatusOr<Identity> admitted = owner_.Admit(*this);
    if (!admitted.ok()) return Finish(admitted.status());
    identity_ = *std::move(admitted);

    Hold();  // For the handler, which may end the call long after the client has gone.
    handler_ = method_.route.make_handler(*this);
    method_.reads_stream() ? Read() : Deliver();
  }

  void OnDone(bool /*ok*/) {
    client_gone_ = context_.IsCancelled();
    if (ended_ || !client_gone_) return;
    // A client whose deadline passes cancels the call just before our copy of it would.
    constexpr std::chrono::milliseconds kSkew(100);
    const bool late = context_.deadline() < std::chrono::system_clock::now() + kSkew;
    Interrupt(late ? Abort::kDeadline : Abort::kDisconnect);
  }

  void OnFinish(bool sent) {
    if (timer_ != nullptr) timer_->Cancel();
    if (!handler_) return;
    handler_->OnFinished(sent);
    --references_;  // The handler's. The tag's own is still held.
  }

  CallOwner& owner_;
  const Method& method_;
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
  Identity identity_;
  std::shared_ptr<Handler> handler_;
  Timer* timer_ = nullptr;
  std::atomic<int> references_ = 0;  // Post takes one on any thread.
  std::atomic<bool> client_gone_ = false;
  bool ended_ = false;
  bool evicted_ = false;
  MemberTag<GrpcCall, &GrpcCall::OnArrival> arrival_tag_{this};
  MemberTag<GrpcCall, &GrpcCall::OnDone> done_tag_{this};
  MemberTag<GrpcCall, &GrpcCall::OnFinish> finish_tag_{this};
};

// Headers, reply and status leave in one batch.
class UnaryCall final : public GrpcCall {
 public:
  using GrpcCall::GrpcCall;

  void Await() override { AwaitWith(responder_); }
  void Write(const google::protobuf::Message& /*message*/) override { Misused(); }
  void Read() override { Misused(); }

  void SendAside(Maker make, bool last) override {
    if (!last) return Misused();
    if (!BeginEnd()) return;
    MakeAside(std::move(make), [this](const absl::Status& made, grpc::ByteBuffer& bytes) {
      End(made.ok() ? &bytes : nullptr, ToGrpc(made));
    });
  }

 private:
  void Misused() { Finish(absl::InternalError("a unary method was served as a stream")); }

  void End(grpc::ByteBuffer* last, const grpc::Status& status) override {
    responder_.Finish(last != nullptr ? *last : grpc::ByteBuffer(), status, finish_tag());
  }

  grpc::ServerAsyncResponseWriter<grpc::ByteBuffer> responder_{&context()};
};

// gRPC takes one write at a time, so later ones and the status wait their turn here.
class StreamCall final : public GrpcCall {
 public:
  using GrpcCall::GrpcCall;

  void Await() override { AwaitWith(stream_); }

  void Write(const google::protobuf::Message& message) override {
    grpc::ByteBuffer bytes;
    if (Serialize(message, bytes).ok()) {
      outbox_.emplace_back(bytes);
    } else {
      context().TryCancel();  // Only the handler may end the call, and this tells it to.
    }
    Flush();
  }

  void SendAside(Maker make, bool last) override {
    MakeAside(std::move(make), [this, place = &outbox_.emplace_back()](const absl::Status& made,
                                                                       grpc::ByteBuffer& bytes) {
      if (made.ok()) {
        *place = bytes;
      } else {
        context().TryCancel();
        const grpc::Slice nothing;
        place->emplace(&nothing, 1);
      }
      Flush();
    });
    if (last) Finish(absl::OkStatus());
  }

  void Read() override { stream_.Read(&request(), read_tag_.Arm()); }

 private:
  void End(grpc::ByteBuffer* last, const grpc::Status& status) override {
    if (last != nullptr) outbox_.emplace_back(*last);
    status_ = status;
    Flush();
  }

  void Flush() {
    if (writing_) return;
    if (!outbox_.empty()) {
      if (!outbox_.front()) return;
      writing_ = true;
      stream_.Write(*outbox_.front(), write_tag_.Arm());
      outbox_.pop_front();
    } else if (status_) {
      stream_.Finish(*status_, finish_tag());
    } else {
      handler().OnWritten();
    }
  }

  void OnWrite(bool /*ok*/) {
    writing_ = false;
    Flush();
  }

  void OnRead(bool ok) {
    if (!ended()) ok ? Deliver() : handler().OnRequestsEnd();
  }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context()};
  std::deque<std::optional<grpc::ByteBuffer>> outbox_;  // Empty places are being made aside.
  std::optional<grpc::Status> status_;
  bool writing_ = false;
  MemberTag<StreamCall, &StreamCall::OnWrite> write_tag_{this};
  MemberTag<StreamCall, &StreamCall::OnRead> read_tag_{this};
};

}  // namespace luad::server
