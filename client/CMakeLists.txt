# The client library: the only part of this folder that compiles against gRPC.
add_library(luad_client STATIC address.cc client.cc)
target_link_libraries(luad_client
  PUBLIC luad_options luad_proto absl::function_ref absl::statusor
  PRIVATE luad_grpc absl::cord absl::strings fmt::fmt)

# What luactl's verbs are made of, apart so that tests can link it.
add_library(luactl_parts STATIC
  command_line.cc console.cc discovery.cc exit_status.cc expression.cc input.cc lua_lexer.cc
  modules.cc printer.cc text.cc value_format.cc value_parser.cc)
target_link_libraries(luactl_parts
  PUBLIC luad_client luad_utf8 fmt::fmt
  PRIVATE luad_msgpack luad_rapidjson luad_size CLI11::CLI11 absl::cleanup absl::strings absl::time)

add_executable(luactl
  main.cc commands/shared.cc
  commands/check.cc commands/eval.cc commands/recv.cc commands/run.cc commands/send.cc
  commands/token.cc)
target_link_libraries(luactl PRIVATE luactl_parts absl::synchronization)
