#pragma once

#include <fmt/core.h>
#include <grpcpp/impl/rpc_service_method.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>

#include <deque>
#include <string>

#include "server/rpc/grpc_tag.h"
#include "server/rpc/handler.h"
#include "server/rpc/parsed_size.h"

namespace luad::server {

class Service;

struct Method {
  Route route;
  std::string path;  // "/luad.v1.Luad/Eval". gRPC keeps a pointer to it.
  Service& service;
  int index;
  ParsedSize parsed_size{*route.method->input_type()};

  [[nodiscard]] bool writes_stream() const { return route.method->server_streaming(); }
  [[nodiscard]] bool reads_stream() const { return route.method->client_streaming(); }
};

// Does from descriptors what generated code does for raw asynchronous methods. With raw bytes, we
// are the ones to answer a request that does not parse. Every method is declared to take a stream,
// which is the same on the wire, or gRPC would read its request before we have seen the token.
class Service final : public grpc::Service {
 public:
  void Add(const Route& route) {
    using Type = grpc::internal::RpcMethod;
    const google::protobuf::MethodDescriptor& described = *route.method;
    const Method& method = routed_.emplace_back(
        Method{.route = route,
               .path = fmt::format("/{}/{}", std::string(described.service()->full_name()),
                                   std::string(described.name())),
               .service = *this,
               .index = static_cast<int>(routed_.size())});
    AddMethod(new grpc::internal::RpcServiceMethod(
        method.path.c_str(), method.writes_stream() ? Type::BIDI_STREAMING : Type::CLIENT_STREAMING,
        nullptr));
    MarkMethodRaw(method.index);
  }

  [[nodiscard]] const std::deque<Method>& methods() const { return routed_; }

  // Completes `tag` when a call's headers arrive.
  template <typename Responder>
  void Await(const Method& method, grpc::ServerContext& context, Responder& responder,
             grpc::ServerCompletionQueue& queue, Tag* tag) {
    if (method.writes_stream()) {
      RequestAsyncBidiStreaming(method.index, &context, &responder, &queue, &queue, tag);
    } else {
      RequestAsyncClientStreaming(method.index, &context, &responder, &queue, &queue, tag);
    }
  }

 private:
  std::deque<Method> routed_;
};

}  // namespace luad::server
