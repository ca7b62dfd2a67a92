find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)

target_sources(luad_runtime PRIVATE ../bindings/http.cc ../bindings/http_inflater.cc)
target_link_libraries(luad_runtime PRIVATE ZLIB::ZLIB)

# The client behind luad/http.h, apart so that only a host that wants it links libcurl.
add_library(luad_http STATIC
  client.cc connections.cc engine.cc loop.cc request.cc resolver.cc response.cc rules.cc tls.cc
  transfer.cc url.cc)
target_link_libraries(luad_http
  PUBLIC luad_limits
  PRIVATE luad_options luad_core absl::flat_hash_set absl::inlined_vector absl::strings
          CURL::libcurl OpenSSL::SSL)
