#include "client/async_call_stream.h"

#include "client/rpc_status.h"

namespace luad::client {
namespace {

// A message that is read into again allocates nothing, but keeps the largest answer that each of
// its slots has had.
constexpr unsigned kReadsIntoOneMessage = 64;

}  // namespace

AsyncCallStream::AsyncCallStream(grpc::Channel& channel, v1::Luad::Stub& stub,
                                 absl::FunctionRef<void(grpc::ClientContext&)> authorize)
    : channel_(channel) {
  authorize(context_);
  call_ = stub.PrepareAsyncCallStream(&context_, &queue_);
}

AsyncCallStream::~AsyncCallStream() {
  // A write may have been started as the stream ended.
  queue_.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue_.Next(&tag, &ok);) continue;
}

absl::Status AsyncCallStream::Run(absl::FunctionRef<void()> on_writable,
                                  absl::FunctionRef<void(v1::CallStreamResponse&)> on_reply) {
  // Waits for the one operation that is not a write. When a write fails, so does the next read.
  const auto await = [&] {
    void* tag = nullptr;
    bool ok = false;
    while (queue_.Next(&tag, &ok) && tag == &write_tag_) {
      if (ok) on_writable();
    }
    return ok;
  };

  call_->StartCall(nullptr);
  if (await()) {
    on_writable();
    v1::CallStreamResponse reply;
    for (unsigned reads = 1;; ++reads) {
      call_->Read(&reply, nullptr);
      if (!await()) break;
      on_reply(reply);
      if (reads % kReadsIntoOneMessage == 0) v1::CallStreamResponse().Swap(&reply);
    }
  }
  grpc::Status status;
  call_->Finish(&status, nullptr);
  await();
  return FromGrpc(status, channel_);
}

}  // namespace luad::client
