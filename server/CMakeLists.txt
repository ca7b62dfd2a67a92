find_package(OpenSSL REQUIRED)

# gRPC's standard services. As objects, since nothing names the file of a service without messages.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(handlers ${CMAKE_CURRENT_SOURCE_DIR}/handlers)
set(standard
  grpc/health/v1/health grpc/reflection/v1/reflection grpc/reflection/v1/reflection_alpha)
list(TRANSFORM standard APPEND .proto OUTPUT_VARIABLE standard_protos)
list(TRANSFORM standard REPLACE .+ ${generated}/\\0.pb.cc OUTPUT_VARIABLE standard_sources)
list(TRANSFORM standard REPLACE .+ ${generated}/\\0.pb.h OUTPUT_VARIABLE standard_headers)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${standard_sources} ${standard_headers}
  COMMAND protobuf::protoc -I grpc/health/v1=${handlers} -I grpc/reflection/v1=${handlers}
          --cpp_out generated ${standard_protos}
  DEPENDS handlers/health.proto handlers/reflection.proto handlers/reflection_alpha.proto
  VERBATIM)
add_library(luad_standard_proto OBJECT ${standard_sources})
target_include_directories(luad_standard_proto SYSTEM PUBLIC ${generated})
target_link_libraries(luad_standard_proto PUBLIC protobuf::libprotobuf)

# Who may call.
add_library(luad_gate STATIC access/gate.cc access/token.cc access/token_secret.cc)
target_link_libraries(luad_gate
  PUBLIC luad_options luad_limits absl::flat_hash_map absl::statusor
  PRIVATE absl::strings fmt::fmt OpenSSL::Crypto)

# What both the daemon and its RPC layer need of the system.
add_library(luad_system STATIC address.cc log.cc)
target_link_libraries(luad_system
  PUBLIC luad_options luad_limits
  PRIVATE luad_rapidjson luad_runtime luad_utf8 absl::strings absl::time fmt::fmt gRPC::grpc++
          protobuf::libprotobuf)

# The layer between gRPC and handlers: the only part that compiles against gRPC.
add_library(luad_rpc STATIC
  rpc/connections.cc rpc/corks.cc rpc/handler.cc rpc/listener.cc rpc/load.cc rpc/parsed_size.cc
  rpc/server.cc)
target_link_libraries(luad_rpc
  PUBLIC luad_gate luad_system luad_utf8 absl::statusor fmt::fmt luad_proto
  PRIVATE luad_core gRPC::grpc++ absl::flat_hash_set absl::inlined_vector absl::node_hash_map
          absl::strings absl::synchronization)

# What needs no runtime, apart so that tests can link it.
add_library(luad_server_parts STATIC events/backlog.cc machine.cc plain.cc)
target_link_libraries(luad_server_parts PUBLIC luad_rpc
  PRIVATE luad_msgpack absl::inlined_vector absl::strings)

add_executable(luad
  allocator.cc config.cc data_dir.cc directory.cc file.cc janitor.cc main.cc residents.cc
  secret.cc settings.cc
  access/own_token.cc access/tls_files.cc access/tls_watch.cc access/tokens.cc
  events/event_log.cc events/follower.cc events/transcript.cc
  handlers/call.cc handlers/channel.cc handlers/directory.cc handlers/eval.cc handlers/form.cc
  handlers/health.cc handlers/job.cc handlers/messages.cc handlers/reflection.cc handlers/repl.cc
  handlers/run.cc handlers/script.cc handlers/service.cc handlers/token.cc
  jobs/jobs.cc services/run_observer.cc services/services.cc state/keeper.cc state/tables.cc)
# These run once, at the start, and take long to optimise fully.
set_source_files_properties(config.cc settings.cc PROPERTIES COMPILE_OPTIONS -O1)

if(NOT LUAD_SANITIZE)
  find_package(mimalloc REQUIRED)
  # First, so that its malloc is the one that every library finds.
  target_link_libraries(luad PRIVATE mimalloc)
  set_source_files_properties(allocator.cc PROPERTIES COMPILE_DEFINITIONS LUAD_USES_MIMALLOC)
endif()
target_link_libraries(luad PRIVATE
  luad_server_parts luad_standard_proto luad_runtime luad_http luad_storage luad_size
  absl::flat_hash_set absl::strings absl::time CLI11::CLI11 OpenSSL::SSL)
