# The libraries that more than one folder uses.

find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
if(LUAD_DAEMON)
  find_package(CLI11 REQUIRED)
endif()

# Both are headers alone, and their CMake packages change name and shape from release to release.
find_path(MSGPACK_INCLUDE_DIR msgpack.hpp REQUIRED)
add_library(luad_msgpack INTERFACE)
target_include_directories(luad_msgpack SYSTEM INTERFACE ${MSGPACK_INCLUDE_DIR})
target_compile_definitions(luad_msgpack INTERFACE MSGPACK_NO_BOOST)

find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
add_library(luad_rapidjson INTERFACE)
target_include_directories(luad_rapidjson SYSTEM INTERFACE ${RAPIDJSON_INCLUDE_DIR})
