// What all calls on gRPC's completion queue share. Only server.cc includes this.

#pragma once

#include <grpc/grpc.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "common/utf8.h"
#include "luad/script.h"
#include "server/access/gate.h"
#include "server/limits.h"
#include "server/rpc/call_owner.h"
#include "server/rpc/grpc_service.h"
#include "server/rpc/grpc_tag.h"
#include "server/rpc/handler.h"

namespace luad::server {

// A call from before it arrives until its last tag has come back.
class GrpcCall : public Call, private Uploads::Upload {
 public:
  GrpcCall(CallOwner& owner, const Method& method) : owner_(owner), method_(method) {}

  // Waits for a client to make this call.
  virtual void Await() = 0;

  [[nodiscard]] const Method& method() const { return method_; }

  [[nodiscard]] const Identity& identity() const final { return identity_; }
  [[nodiscard]] std::string peer() const final { return context_.peer(); }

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
    if (aside_) return HoldBack(UnlessEnded([this, why] { Interrupt(why); }));
    if (ended_ || cut_off_) return;
    if (handler_) {
      handler_->OnAbort(why);
    } else if (why == Abort::kShutdown) {
      Finish(absl::UnavailableError(kShuttingDown));
    }
  }

  // Ends the call for its client now, with `status`, and drops what waits to be sent. Finish would
  // wait for the handler, and for a client that does not read.
  void CutOff(Abort why, const absl::Status& status) {
    if (why == Abort::kEvicted && !aside_ && handler_ && handler_->OutlivesToken()) return;
    if (!std::exchange(cancelled_, true)) {
      // gRPC sends this text as it is, and clients decode it.
      const std::string text = absl::StrReplaceAll(status.message(), {{"%", "%25"}});
      grpc_call_cancel_with_status(context_.c_call(), static_cast<grpc_status_code>(status.code()),
                                   text.c_str(), nullptr);
    }
    client_gone_ = true;
    if (aside_) {
      return HoldBack(UnlessEnded([this, why, status] { CutOff(why, status); }));
    }
    Interrupt(why);
    cut_off_ = true;
  }

  void Reply(const google::protobuf::Message& last) final {
    grpc::ByteBuffer bytes;
    const absl::Status made = Serialize(last, bytes);
    reply_dropped_ = !made.ok();
    if (BeginEnd()) End(made.ok() ? &bytes : nullptr, ToGrpc(made));
  }

  void Finish(const absl::Status& status) final {
    if (BeginEnd()) End(nullptr, ToGrpc(status));
  }

  void Post(std::function<void()> work) final { owner_.Post(UnlessEnded(std::move(work))); }

  void RunAside(std::function<void()> work) final {
    if (aside_) return work();
    Hold();
    // Deferred, since the handler is in the middle of something.
    owner_.Defer([this, work = std::move(work)] { GoAside(work); });
  }

  void After(Duration delay, std::function<void()> work) final {
    timer_work_ = std::move(work);
    timer_.emplace().Set(&owner_.queue(), TimeAfter(delay), timer_tag_.Arm());
  }

  void Charge(size_t bytes) final {
    if (!lease_->Charge(bytes, Load::Use::kReply)) Abandon(lease_->NoRoom());
  }
  absl::Status Reserve(size_t bytes) final { return Reserve(bytes, Load::Use::kReply); }
  void Refund(size_t bytes) final { lease_->Refund(bytes); }
  [[nodiscard]] std::shared_ptr<void> KeepCounted() const final { return lease_; }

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
      if (self_->aside_) return self_->HoldBack([this, ok] { Complete(ok); });
      (self_->*kMember)(ok);
      self_->Release();
    }

   private:
    Self* self_;
  };

  // Reads the next request into `request`, and then completes `tag`.
  virtual void StartRead(grpc::ByteBuffer& request, Tag* tag) = 0;
  // Sends `last`, if there is one, and the status, with finish_tag().
  virtual void End(grpc::ByteBuffer* last, const grpc::Status& status) = 0;

  template <typename Responder>
  void AwaitWith(Responder& responder) {
    // gRPC never returns this tag for a call that does not arrive, so it is armed on arrival.
    context_.AsyncNotifyWhenDone(static_cast<Tag*>(&done_tag_));
    method_.service.Await(method_, context_, responder, owner_.queue(), arrival_tag_.Arm());
  }

  // The result stays charged until the caller refunds its length.
  absl::Status Serialize(const google::protobuf::Message& message, grpc::ByteBuffer& bytes) {
    const size_t size = message.ByteSizeLong();
    if (size > owner_.message_bytes()) {
      return absl::ResourceExhaustedError("the reply would pass the limit on one message, " +
                                          FormatBytes(owner_.message_bytes()));
    }
    if (absl::Status room = Reserve(size); !room.ok()) return room;
    const grpc::Slice slice(size);
    message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
    grpc::ByteBuffer(&slice, 1).Swap(&bytes);
    return absl::OkStatus();
  }

  // Makes and serializes a message off the network thread, and then runs `send` on it.
  void MakeAside(size_t size, Maker make,
                 std::function<void(const absl::Status&, grpc::ByteBuffer&)> send) {
    const auto bring_back = [this, send = std::move(send)](const absl::Status& made,
                                                           const grpc::ByteBuffer& bytes) {
      owner_.Post(
          InTurn([send, made, bytes = grpc::ByteBuffer(bytes)]() mutable { send(made, bytes); }));
    };
    if (const absl::Status room = Reserve(size); !room.ok()) return bring_back(room, {});
    Hold();
    owner_.PostAside(identity_.name_space, [=, this, make = std::move(make)]() mutable {
      google::protobuf::Arena arena;
      grpc::ByteBuffer bytes;
      Refund(size);
      const absl::Status made =
          client_gone_ ? absl::CancelledError() : Serialize(make(arena), bytes);
      make = nullptr;
      bring_back(made, bytes);
      owner_.Post([this] { Release(); });
    });
  }

  // Cuts the call off soon, for want of room. Any thread may call it.
  void Abandon(const absl::Status& status) {
    if (abandoned_.exchange(true)) return;
    owner_.Post(InTurn([this, status] { CutOff(Abort::kOverload, status); }));
  }

  // Runs `work`, which may start the next write: at once, or when others have had their turn.
  template <typename Work>
  void AfterWrite(Work work) {
    owner_.CountWrite() ? work() : owner_.Defer(InTurn(std::move(work)));
  }

  // Marks the call as ended. False if it was already.
  bool BeginEnd() { return !std::exchange(ended_, true); }

  static grpc::Status ToGrpc(const absl::Status& status) {
    // Clients refuse 8 KiB of headers, and a byte of text can take three there.
    constexpr size_t kStatusTextBytes = 1024;
    return {static_cast<grpc::StatusCode>(status.code()),
            Abridge(ToUtf8(std::string(status.message())), kStatusTextBytes)};
  }

  void ReadRequest() {
    if (request_bytes_ > 0) Refund(std::exchange(request_bytes_, 0));
    StartRead(request_, read_tag_.Arm());
  }

  void BeforeReply() {
    if (!aside_) owner_.BeforeReply(*this);
  }

  grpc::ServerContext& context() { return context_; }
  Handler& handler() { return *handler_; }
  Tag* finish_tag() { return finish_tag_.Arm(); }
  // Fails an armed tag, after all that has been posted.
  void PostTag(Tag* tag) {
    owner_.Post([tag] { tag->Complete(false); });
  }

 private:
  void Hold() { ++references_; }
  void HoldBack(std::function<void()> work) { held_back_.push_back(std::move(work)); }

  void Release() {
    if (--references_ == 0) owner_.Destroy(*this);
  }

  // These two keep the call alive. The result must be run once, on the network thread, and waits
  // while the call is aside.
  std::function<void()> InTurn(std::function<void()> work) {
    Hold();
    return [this, work = std::move(work)]() mutable { RunHeld(std::move(work), true); };
  }

  std::function<void()> UnlessEnded(std::function<void()> work) {
    Hold();
    return [this, work = std::move(work)]() mutable { RunHeld(std::move(work), false); };
  }

  void RunHeld(std::function<void()>&& work, bool always) {
    if (aside_) {
      return HoldBack(
          [this, work = std::move(work), always]() mutable { RunHeld(std::move(work), always); });
    }
    if (always || !ended_) work();
    Release();
  }

  // Takes over a hold.
  void GoAside(const std::function<void()>& work) {
    if (aside_) return HoldBack([this, work] { GoAside(work); });
    if (ended_) return Release();
    aside_ = true;
    owner_.PostAside(identity_.name_space, [this, work] {
      work();
      owner_.Post([this] {
        aside_ = false;
        for (const auto& held : std::exchange(held_back_, {})) held();
        Release();
      });
    });
  }

  absl::Status Reserve(size_t bytes, Load::Use use) {
    if (lease_->Charge(bytes, use)) return absl::OkStatus();
    Refund(bytes);
    return lease_->NoRoom();
  }

  void OnArrival(bool ok) {
    if (!ok) return;
    done_tag_.Arm();

    absl::StatusOr<CallOwner::Admission> admitted = owner_.Admit(*this);
    if (!admitted.ok()) return Finish(admitted.status());
    identity_ = std::move(admitted->identity);
    lease_ = std::move(admitted->lease);
    if (method_.reads_stream()) {
      MakeHandler();
    } else {
      upload_ = owner_.AddUpload(*this);
    }
    ReadRequest();
  }

  void MakeHandler() {
    Hold();  // For the handler, which may end the call long after the client has gone.
    handler_ = method_.route.make_handler(*this);
  }

  void OnGrowth(size_t bytes) final {
    if (cut_off_) return;
    request_bytes_ += bytes;
    if (lease_->Charge(bytes, Load::Use::kRequest)) return;
    Refund(std::exchange(request_bytes_, 0));  // At once, so that the next in line fits.
    CutOff(Abort::kOverload, lease_->NoRoom());
  }

  void OnRead(bool ok) {
    if (!method_.reads_stream()) owner_.RemoveUpload(upload_);
    if (request_bytes_ > 0) Refund(std::exchange(request_bytes_, 0));
    if (ended_) return request_.Clear();
    if (ok && !cut_off_) {
      const size_t size = request_.Length();
      if (size > owner_.message_bytes()) {
        CutOff(Abort::kOverload,
               absl::ResourceExhaustedError(
                   fmt::format("the request has {} bytes, past the limit of {} (--max-message)",
                               size, FormatBytes(owner_.message_bytes()))));
      } else if (const absl::Status room = Reserve(size, Load::Use::kRequest); room.ok()) {
        return Accept(size);
      } else {
        CutOff(Abort::kOverload, room);
      }
    }
    request_.Clear();
    if (!handler_) return Finish(absl::InvalidArgumentError("the call has no request"));
    if (!ended_) handler_->OnRequestsEnd();
  }

  void Accept(size_t size) {
    request_bytes_ = size;
    if (size <= kNetworkCopyBytes) return Deliver();
    Hold();
    GoAside([this] { Deliver(); });
  }

  // Hands the request to the handler.
  void Deliver() {
    if (!handler_) {
      if (client_gone_) return Finish(absl::CancelledError());
      if (ShuttingDown() && method_.route.role != Role::kNone) {
        return Finish(absl::UnavailableError(kShuttingDown));
      }
      MakeHandler();
    }
    grpc::Slice slice;
    if (!request_.TrySingleSlice(&slice).ok() && !request_.DumpToSingleSlice(&slice).ok()) {
      return Finish(absl::InternalError("the request cannot be read"));
    }
    request_.Clear();
    const std::string_view bytes(reinterpret_cast<const char*>(slice.begin()), slice.size());
    const bool small = bytes.size() <= kSmallRpcBytes;
    if (!small && !ChargeParsed(bytes)) return;
    const absl::Status status = handler_->OnRequestBytes(bytes);
    if (!status.ok()) Finish(status);
    // A stream's handler may keep the parsed message until it asks for the next, which most have
    // done by now. Others keep it only for a moment.
    if (!method_.reads_stream()) {
      if (!small) Refund(std::exchange(request_bytes_, bytes.size()) - bytes.size());
    } else if (small && request_bytes_ > 0 && !ended_) {
      ChargeParsed(bytes);
    }
  }

  // False if there is no room, and the call is ending.
  bool ChargeParsed(std::string_view request) {
    const size_t growth = method_.parsed_size.Of(request) - request.size();
    const absl::Status room = Reserve(growth, Load::Use::kRequest);
    if (room.ok()) {
      request_bytes_ += growth;
    } else {
      method_.reads_stream() ? Abandon(room) : Finish(room);
    }
    return room.ok();
  }

  void OnDone() {
    if (context_.IsCancelled()) {
      client_gone_ = true;
      // A client whose deadline passes cancels the call just before our copy of it would.
      constexpr std::chrono::milliseconds kSkew(100);
      const bool late = context_.deadline() < std::chrono::system_clock::now() + kSkew;
      Interrupt(late ? Abort::kDeadline : Abort::kDisconnect);
    }
    Release();
  }

  void OnTimer(bool due) {
    timer_.reset();
    const std::function<void()> work = std::exchange(timer_work_, nullptr);
    if (due && !ended_) work();
  }

  void OnFinish(bool sent) {
    if (timer_) timer_->Cancel();
    if (!handler_) return;
    handler_->OnFinished(sent && !reply_dropped_);
    --references_;  // The handler's. The tag's own is still held.
  }

  // Unlike the others it does not wait while the call is aside, so that work there can be skipped.
  class DoneTag final : public Tag {
   public:
    explicit DoneTag(GrpcCall& call) : call_(call) {}
    void Arm() { call_.Hold(); }
    void Complete(bool /*ok*/) override { call_.OnDone(); }

   private:
    GrpcCall& call_;
  };

  CallOwner& owner_;
  const Method& method_;
  grpc::ServerContext context_;
  grpc::ByteBuffer request_;
  size_t request_bytes_ = 0;  // What is charged for the latest one.
  Uploads::Place upload_;
  Identity identity_;
  std::shared_ptr<Load::Lease> lease_;
  std::shared_ptr<Handler> handler_;  // Unless requests are a stream, it is made for the request.
  std::optional<grpc::Alarm> timer_;
  std::function<void()> timer_work_;
  std::atomic<int> references_ = 0;  // Post takes one on any thread.
  std::atomic<bool> client_gone_ = false;
  std::atomic<bool> abandoned_ = false;
  bool ended_ = false;
  bool reply_dropped_ = false;

  // The network thread's own, even while the call is aside.
  bool aside_ = false;
  std::vector<std::function<void()>> held_back_;
  bool cancelled_ = false;
  bool cut_off_ = false;

  MemberTag<GrpcCall, &GrpcCall::OnArrival> arrival_tag_{this};
  MemberTag<GrpcCall, &GrpcCall::OnRead> read_tag_{this};
  MemberTag<GrpcCall, &GrpcCall::OnTimer> timer_tag_{this};
  MemberTag<GrpcCall, &GrpcCall::OnFinish> finish_tag_{this};
  DoneTag done_tag_{*this};
};

}  // namespace luad::server
