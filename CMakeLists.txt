cmake_minimum_required(VERSION 3.25)
project(luad VERSION 0.1.0 LANGUAGES C CXX)

include(CMakeDependentOption)
option(LUAD_DAEMON "Build luad and luactl, and not only what hosts embed" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(LUAD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL} LUAD_DAEMON OFF)
cmake_dependent_option(LUAD_BENCH "Build the benchmarks" OFF LUAD_DAEMON OFF)
option(LUAD_WERROR "Treat compiler warnings as errors" OFF)
set(LUAD_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# A build type that compiles quickly and still runs well.
set(CMAKE_C_FLAGS_SANITIZE "-O1 -g1")
set(CMAKE_CXX_FLAGS_SANITIZE "-O1 -g1")
if(LUAD_SANITIZE)
  add_compile_options(-fsanitize=${LUAD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LUAD_SANITIZE})
endif()
if(LUAD_SANITIZE MATCHES address)
  # An index past the end of a view often lands in valid memory, where only this notices it.
  add_compile_definitions($<$<COMPILE_LANGUAGE:CXX>:_GLIBCXX_ASSERTIONS>)
  # As shared libraries, GCC's two runtimes get in each other's way, and UBSan ignores log_path.
  add_link_options("$<$<LINK_LANG_AND_ID:CXX,GNU>:-static-libasan;-static-libubsan>")
endif()

# What all of the project's own code is compiled with. Headers are included by their path from here.
add_library(luad_options INTERFACE)
target_include_directories(luad_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(luad_options INTERFACE -Wall -Wextra $<$<BOOL:${LUAD_WERROR}>:-Werror>)
target_compile_definitions(luad_options INTERFACE LUAD_VERSION="${PROJECT_VERSION}")

include(cmake/Dependencies.cmake)
include(cmake/Lua.cmake)

add_subdirectory(common)
add_subdirectory(runtime)
if(LUAD_DAEMON)
  add_subdirectory(storage)
  add_subdirectory(proto)
  add_subdirectory(server)
  add_subdirectory(client)
  include(cmake/Profile.cmake)
endif()
include(cmake/Install.cmake)

if(LUAD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(LUAD_BENCH)
  add_subdirectory(bench)
endif()
