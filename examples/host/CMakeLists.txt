# A project of its own. It takes an installed luad, or with -DLUAD_GIT=URL builds one.

cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES C)

if(LUAD_GIT)
  include(FetchContent)
  FetchContent_Declare(luad GIT_REPOSITORY ${LUAD_GIT} GIT_TAG HEAD)
  FetchContent_MakeAvailable(luad)
else()
  find_package(luad 0.1 REQUIRED)
endif()
find_package(Lua 5.4 EXACT REQUIRED)
find_package(Threads REQUIRED)

add_executable(host host.c)
target_include_directories(host PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(host PRIVATE luad::embed ${LUA_LIBRARIES} Threads::Threads)
