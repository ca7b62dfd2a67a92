find_package(OpenSSL REQUIRED)

luad_test(luad_e2e_test
  SOURCES access_test.cc api.cc call_test.cc channel_test.cc config_test.cc connection_test.cc
          corks_test.cc daemon_test.cc departure_test.cc directory_test.cc durability_test.cc
          eval_test.cc grpcurl_test.cc job_test.cc namespace_test.cc overload_test.cc repl_test.cc
          rpc_call.cc run_test.cc server_parts_test.cc service_test.cc tls_test.cc
          token_test.cc
  LIBRARIES luad_test_support luad_server_parts luad_standard_proto gRPC::grpc++
            absl::synchronization OpenSSL::SSL)
add_dependencies(luad_e2e_test luad luactl)
if(NOT LUAD_SANITIZE)
  target_compile_definitions(luad_e2e_test PRIVATE LUAD_USES_MIMALLOC)
endif()

file(GLOB luactl_sources CONFIGURE_DEPENDS luactl_*.cc)
if(luactl_sources)
  luad_test(luactl_test SOURCES ${luactl_sources} LIBRARIES luad_test_support)
  add_dependencies(luactl_test luad luactl)
endif()
