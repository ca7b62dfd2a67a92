luad_test(runtime_tests
  SOURCES harness.cc limits_test.cc lua_test.cc named_channel_test.cc patch_test.cc script_test.cc
          worker_test.cc
  LIBRARIES luad_runtime)
