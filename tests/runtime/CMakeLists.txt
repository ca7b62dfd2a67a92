add_library(luad_test_harness STATIC harness.cc service_harness.cc)
target_link_libraries(luad_test_harness PUBLIC luad_options luad_runtime GTest::gmock
  PRIVATE luad_msgpack)

luad_test(runtime_tests
  SOURCES child_test.cc collector_test.cc deploy_test.cc inspect_test.cc limits_test.cc lua_test.cc
          named_channel_test.cc namespace_test.cc
          patch_test.cc repl_test.cc script_test.cc
          service_test.cc worker_test.cc
  LIBRARIES luad_test_harness luad_msgpack absl::flat_hash_map)
