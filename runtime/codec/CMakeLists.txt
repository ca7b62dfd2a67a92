# Both are header-only, and their CMake packages change name and shape from release to release.
find_path(MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)

add_library(luad_codec STATIC
  fault.cc
  json_decode.cc
  json_encode.cc
  pack.cc
  packed.cc
  shape.cc
  text.cc
  unpack.cc
  ../bindings/json.cc)
target_include_directories(luad_codec SYSTEM PRIVATE ${MSGPACK_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR})
target_compile_definitions(luad_codec PRIVATE MSGPACK_NO_BOOST)
target_link_libraries(luad_codec
  PUBLIC luad_limits luad_lua absl::status
  PRIVATE luad_options absl::inlined_vector absl::strings fmt::fmt)
