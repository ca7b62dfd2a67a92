find_package(OpenSSL REQUIRED)

# The client library: the only part of this folder that compiles against gRPC.
add_library(luad_client STATIC
  address.cc async_call_stream.cc call_batcher.cc call_check.cc call_queue.cc client.cc
  rpc_status.cc tls.cc)
target_link_libraries(luad_client
  PUBLIC luad_options luad_proto absl::function_ref absl::statusor absl::time
  PRIVATE luad_grpc luad_utf8 absl::cord absl::strings fmt::fmt OpenSSL::SSL)

# What luactl's verbs are made of, apart so that tests can link it.
add_library(luactl_parts STATIC
  answer_window.cc call_failure.cc command_line.cc console.cc discovery.cc exit_status.cc
  expression.cc input.cc interrupt.cc json_printer.cc latency_histogram.cc listing.cc load.cc
  load_report.cc lua_lexer.cc modules.cc open_blocks.cc output_filter.cc printer.cc table.cc
  text.cc text_printer.cc transport.cc units.cc value_format.cc value_parser.cc)
target_link_libraries(luactl_parts
  PUBLIC luad_client luad_utf8 fmt::fmt
  PRIVATE luad_msgpack luad_rapidjson luad_size CLI11::CLI11 absl::cleanup absl::strings)

find_package(PkgConfig REQUIRED)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

add_executable(luactl
  main.cc history.cc line_editor.cc repl_session.cc commands/follow.cc commands/shared.cc
  commands/call_lines.cc commands/call_options.cc commands/bench.cc
  commands/call.cc commands/cancel.cc commands/check.cc commands/deploy.cc commands/eval.cc
  commands/inspect.cc commands/logs.cc commands/ps.cc commands/recv.cc commands/repl.cc
  commands/run.cc commands/send.cc commands/services.cc commands/submit.cc commands/token.cc
  commands/undeploy.cc commands/wait.cc)
target_link_libraries(luactl PRIVATE luactl_parts PkgConfig::libedit absl::synchronization)
