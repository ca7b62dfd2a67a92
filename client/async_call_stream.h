// One CallStream whose writes never block, so that a single thread can serve both directions.
// Private to the library.

#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/completion_queue.h>

#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "luad/v1/luad.grpc.pb.h"

namespace luad::client {

class AsyncCallStream {
 public:
  // `channel` must outlive it.
  AsyncCallStream(grpc::Channel& channel, v1::Luad::Stub& stub,
                  absl::FunctionRef<void(grpc::ClientContext&)> authorize);
  AsyncCallStream(const AsyncCallStream&) = delete;
  AsyncCallStream& operator=(const AsyncCallStream&) = delete;
  ~AsyncCallStream();

  // Opens the stream, calls the two functions on this thread, and returns how the stream ended.
  absl::Status Run(absl::FunctionRef<void()> on_writable,
                   absl::FunctionRef<void(v1::CallStreamResponse&)> on_reply);

  // Any thread may call it, once for each `on_writable`. It keeps no reference to `request`, and
  // does no harm after the stream has ended.
  void StartWrite(const v1::CallStreamRequest& request) { call_->Write(request, &write_tag_); }

  // Makes Run return. Any thread may call it.
  void Cancel() { context_.TryCancel(); }

 private:
  grpc::Channel& channel_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::CallStreamRequest, v1::CallStreamResponse>>
      call_;
  char write_tag_ = 0;  // Only its address counts.
};

}  // namespace luad::client
