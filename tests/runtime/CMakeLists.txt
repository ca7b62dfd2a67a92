add_library(luad_test_harness STATIC harness.cc)
target_link_libraries(luad_test_harness PUBLIC luad_options luad_runtime GTest::gmock)

luad_test(runtime_tests
  SOURCES limits_test.cc lua_test.cc named_channel_test.cc patch_test.cc script_test.cc
          worker_test.cc
  LIBRARIES luad_test_harness)
