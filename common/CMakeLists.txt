# What the runtime, the daemon and the client all need, and that depends on none of them.

add_library(luad_utf8 STATIC escape.cc utf8.cc)
target_link_libraries(luad_utf8 PRIVATE luad_options luad_rapidjson fmt::fmt)

if(LUAD_DAEMON)
  add_library(luad_size STATIC size.cc)
  target_link_libraries(luad_size PRIVATE luad_options absl::strings CLI11::CLI11)
endif()
