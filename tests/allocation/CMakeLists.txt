find_package(ZLIB REQUIRED)

luad_test(allocation_test
  SOURCES binding_test.cc entry_test.cc refusals.cc
  LIBRARIES luad_http luad_storage luad_test_codec luad_test_harness luad_test_http_server
            luad_test_support absl::strings fmt::fmt ZLIB::ZLIB)
