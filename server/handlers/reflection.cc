// The standard reflection service. gRPC's own takes a thread for each call, and grpcurl keeps one
// open for as long as it runs.

#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <vector>

#include "grpc/reflection/v1/reflection_alpha.pb.h"
#include "server/handlers/routes.h"

namespace luad::server {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using Request = grpc::reflection::v1::ServerReflectionRequest;
using Response = grpc::reflection::v1::ServerReflectionResponse;

constexpr const char* kServices[] = {"grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection",
                                     "grpc.reflection.v1alpha.ServerReflection", "luad.v1.Luad"};

void WriteError(absl::StatusCode code, const char* message, Response& response) {
  response.mutable_error_response()->set_error_code(static_cast<int>(code));
  response.mutable_error_response()->set_error_message(message);
}

// The file comes first, and then all that it imports.
void WriteFile(const FileDescriptor* file, Response& response) {
  if (file == nullptr) return WriteError(absl::StatusCode::kNotFound, "not found", response);
  std::vector files = {file};
  for (size_t next = 0; next < files.size(); ++next) {
    google::protobuf::FileDescriptorProto described;
    files[next]->CopyTo(&described);
    response.mutable_file_descriptor_response()->add_file_descriptor_proto(
        described.SerializeAsString());
    for (int i = 0; i < files[next]->dependency_count(); ++i) {
      const FileDescriptor* imported = files[next]->dependency(i);
      if (std::ranges::count(files, imported) == 0) files.push_back(imported);
    }
  }
}

void WriteAnswer(const Request& request, Response& response) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  switch (request.message_request_case()) {
    case Request::kFileByFilename:
      return WriteFile(pool.FindFileByName(request.file_by_filename()), response);
    case Request::kFileContainingSymbol:
      return WriteFile(pool.FindFileContainingSymbol(request.file_containing_symbol()), response);
    // The API has no extensions.
    case Request::kFileContainingExtension:
      return WriteFile(nullptr, response);
    case Request::kAllExtensionNumbersOfType: {
      const std::string& type = request.all_extension_numbers_of_type();
      if (pool.FindMessageTypeByName(type) == nullptr) return WriteFile(nullptr, response);
      return response.mutable_all_extension_numbers_response()->set_base_type_name(type);
    }
    case Request::kListServices:
      for (const char* name : kServices) {
        response.mutable_list_services_response()->add_service()->set_name(name);
      }
      return;
    case Request::MESSAGE_REQUEST_NOT_SET:
      return WriteError(absl::StatusCode::kUnimplemented, "unknown request", response);
  }
}

class ReflectionHandler final : public HandlerOf<Request> {
 public:
  using HandlerOf::HandlerOf;

  absl::Status OnRequest(Request& request) override {
    // Protobuf's search for a symbol takes quadratic time in its dots.
    constexpr size_t kMostBytes = 1024;
    if (request.ByteSizeLong() > kMostBytes) {
      return absl::InvalidArgumentError("a request for reflection may have 1 KiB at most");
    }
    Response response;
    response.set_valid_host(request.host());
    *response.mutable_original_request() = request;
    WriteAnswer(request, response);
    call().Write(response);
    return absl::OkStatus();
  }

  void OnWritten() override { call().Read(); }
  void OnRequestsEnd() override { call().Finish(absl::OkStatus()); }
  void OnAbort(Abort /*why*/) override { call().Finish(absl::UnavailableError(kShuttingDown)); }
};

}  // namespace

Route ReflectionRoute(const std::string& version) {
  return MakeRoute<ReflectionHandler>(
      "grpc.reflection." + version + ".ServerReflection.ServerReflectionInfo", Role::kNone);
}

}  // namespace luad::server
