find_package(fmt REQUIRED)

# The client library: the only part of this folder that compiles against gRPC.
add_library(luad_client STATIC address.cc client.cc)
target_link_libraries(luad_client
  PUBLIC luad_options luad_proto absl::function_ref absl::statusor
  PRIVATE luad_grpc absl::cord absl::strings fmt::fmt)
