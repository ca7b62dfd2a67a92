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
target_link_libraries(luad_codec
  PUBLIC luad_limits luad_lua luad_utf8 absl::status
  PRIVATE luad_options luad_msgpack luad_rapidjson absl::inlined_vector absl::strings fmt::fmt)
