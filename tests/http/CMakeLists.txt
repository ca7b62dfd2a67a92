find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)

add_library(luad_test_http_server STATIC http_server.cc)
target_link_libraries(luad_test_http_server PUBLIC luad_test_support PRIVATE fmt::fmt OpenSSL::SSL)
target_compile_options(luad_test_http_server PRIVATE -O0)

luad_test(http_tests
  SOURCES client_test.cc compression_test.cc module_test.cc rules_test.cc sharing_test.cc
          testing.cc
  LIBRARIES luad_http luad_test_harness luad_test_http_server luad_test_support
            absl::strings fmt::fmt CURL::libcurl ZLIB::ZLIB)

luad_test(http_daemon_test
  SOURCES daemon_test.cc
  LIBRARIES luad_test_http_server luad_test_support fmt::fmt)
add_dependencies(http_daemon_test luad luactl)
