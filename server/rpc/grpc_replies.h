// The two kinds of call, by how they reply. Only server.cc includes this.

#pragma once

#include <grpcpp/support/async_stream.h>

#include <deque>
#include <optional>
#include <utility>

#include "server/rpc/grpc_call.h"

namespace luad::server {

// Headers, reply and status leave in one batch.
class UnaryCall final : public GrpcCall {
 public:
  using GrpcCall::GrpcCall;

  void Await() override { AwaitWith(responder_); }
  void Write(const google::protobuf::Message& /*message*/) override { Misused(); }
  void Read() override { Misused(); }

  void SendAside(size_t bytes, Maker make, bool last) override {
    if (!last) return Misused();
    if (!BeginEnd()) return;
    MakeAside(bytes, std::move(make), [this](const absl::Status& made, grpc::ByteBuffer& reply) {
      End(made.ok() ? &reply : nullptr, ToGrpc(made));
    });
  }

 private:
  void Misused() { Finish(absl::InternalError("a unary method was served as a stream")); }

  void StartRead(grpc::ByteBuffer& request, Tag* tag) override { responder_.Read(&request, tag); }

  void End(grpc::ByteBuffer* last, const grpc::Status& status) override {
    BeforeReply();
    responder_.Finish(last != nullptr ? *last : grpc::ByteBuffer(), status, finish_tag());
  }

  grpc::ServerAsyncReader<grpc::ByteBuffer, grpc::ByteBuffer> responder_{&context()};
};

// gRPC takes one write at a time, so later ones and the status wait their turn here.
class StreamCall final : public GrpcCall {
 public:
  using GrpcCall::GrpcCall;

  void Await() override { AwaitWith(stream_); }
  void Read() override { ReadRequest(); }

  void Write(const google::protobuf::Message& message) override {
    grpc::ByteBuffer bytes;
    Fill(outbox_.emplace_back(), Serialize(message, bytes), bytes);
  }

  void ExpectMore() override { more_ = true; }

  void SendAside(size_t bytes, Maker make, bool last) override {
    MakeAside(
        bytes, std::move(make),
        [this, place = &outbox_.emplace_back()](const absl::Status& made, grpc::ByteBuffer& reply) {
          Fill(*place, made, reply);
        });
    if (last) Finish(absl::OkStatus());
  }

 private:
  void StartRead(grpc::ByteBuffer& request, Tag* tag) override { stream_.Read(&request, tag); }

  void End(grpc::ByteBuffer* last, const grpc::Status& status) override {
    if (last != nullptr) outbox_.emplace_back(*last);
    status_ = status;
    Flush();
  }

  void Fill(std::optional<grpc::ByteBuffer>& place, const absl::Status& made,
            const grpc::ByteBuffer& bytes) {
    // Only the handler may end the call, and this tells it to.
    if (!made.ok()) Abandon(made);
    place = bytes;
    Flush();
  }

  void Flush() {
    if (writing_) return;
    if (!outbox_.empty()) {
      if (!outbox_.front()) return;
      writing_ = outbox_.front()->Length();
      if (outbox_.front()->Valid()) {
        grpc::WriteOptions options;
        if (std::exchange(more_, false)) options.set_buffer_hint();
        stream_.Write(*outbox_.front(), options, write_tag_.Arm());
      } else {
        // It could not be made. By this time the call has been cut off.
        PostTag(write_tag_.Arm());
      }
      outbox_.pop_front();
    } else if (status_) {
      stream_.Finish(*status_, finish_tag());
    } else {
      handler().OnWritten();
    }
  }

  void OnWrite(bool /*ok*/) {
    AfterWrite([this] {
      Refund(*std::exchange(writing_, std::nullopt));
      Flush();
    });
  }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context()};
  std::deque<std::optional<grpc::ByteBuffer>> outbox_;  // Empty places are being made aside.
  std::optional<grpc::Status> status_;
  std::optional<size_t> writing_;  // The size of the message that gRPC has.
  bool more_ = false;
  MemberTag<StreamCall, &StreamCall::OnWrite> write_tag_{this};
};

}  // namespace luad::server
