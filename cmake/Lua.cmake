# Defines luad_lua: the pinned Lua release with runtime/patch applied, as a static C library.

set(lua_release lua-5.4.9)
set(lua_sha256 2335b6c582a52654f94612bf10d2f4672805d05329aa6568b1d8cd9e5c6fb8e6)
set(lua_patch_dir ${PROJECT_SOURCE_DIR}/runtime/patch)
set(lua_dir ${PROJECT_BINARY_DIR}/${lua_release})

if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(cache_home $ENV{XDG_CACHE_HOME})
else()
  set(cache_home $ENV{HOME}/.cache)
endif()
set(LUAD_LUA_ARCHIVE ${cache_home}/luad/${lua_release}.tar.gz
    CACHE FILEPATH "Lua's release archive; it is downloaded to this path if missing")

# The patches are applied in the order of their names.
file(GLOB lua_patches CONFIGURE_DEPENDS ${lua_patch_dir}/*.patch)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${lua_patches})

# Unpack again only when a patch has changed, so that configuring does not cause a rebuild.
set(patch_sha256 "")
foreach(patch IN LISTS lua_patches)
  file(READ ${patch} patch_text)
  string(SHA256 patch_sha256 "${patch_sha256}${patch_text}")
endforeach()
if(NOT EXISTS ${lua_dir}/patched-${patch_sha256})
  if(NOT EXISTS ${LUAD_LUA_ARCHIVE})
    execute_process(
      COMMAND ${CMAKE_CURRENT_LIST_DIR}/fetch-lua.sh ${lua_release} ${lua_sha256} ${LUAD_LUA_ARCHIVE}
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
  file(SHA256 ${LUAD_LUA_ARCHIVE} archive_sha256)
  if(NOT archive_sha256 STREQUAL lua_sha256)
    message(FATAL_ERROR "${LUAD_LUA_ARCHIVE} is not ${lua_release}: its SHA-256 differs. Delete it.")
  endif()
  file(REMOVE_RECURSE ${lua_dir})
  file(ARCHIVE_EXTRACT INPUT ${LUAD_LUA_ARCHIVE} DESTINATION ${PROJECT_BINARY_DIR} TOUCH)
  find_program(PATCH_PROGRAM patch REQUIRED)
  foreach(patch IN LISTS lua_patches)
    execute_process(
      COMMAND ${PATCH_PROGRAM} --quiet --fuzz=0 --no-backup-if-mismatch -p1 --input ${patch}
      WORKING_DIRECTORY ${lua_dir}
      COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
  file(TOUCH ${lua_dir}/patched-${patch_sha256})
endif()

file(GLOB lua_sources ${lua_dir}/src/*.c)
list(FILTER lua_sources EXCLUDE REGEX "/luac?\\.c$")

# The patches change no header, so these serve for any Lua 5.4.
add_library(luad_lua_headers INTERFACE)
target_include_directories(luad_lua_headers SYSTEM INTERFACE ${lua_dir}/src)

# As C, not C++: a yield would become a throw, some fifty times slower.
add_library(luad_lua STATIC EXCLUDE_FROM_ALL ${lua_sources}
  ${lua_patch_dir}/dead_registers.c ${lua_patch_dir}/global_names.c ${lua_patch_dir}/hooks.c)
target_include_directories(luad_lua PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(luad_lua
  PUBLIC "LUA_USER_H=\"runtime/patch/hooks.h\""
  PRIVATE LUA_USE_POSIX LUA_COMPAT_5_3)
if(LUAD_SANITIZE MATCHES address)
  target_compile_definitions(luad_lua PRIVATE LUAI_ASSERT LUA_USE_APICHECK)
  target_compile_options(luad_lua PRIVATE -UNDEBUG)
endif()
target_link_libraries(luad_lua PUBLIC luad_lua_headers m)
# GCC would merge the interpreter's jumps, which are then predicted badly, and copy a value's two
# parts as one vector, which stalls on the stores before it.
set_source_files_properties(${lua_sources} PROPERTIES COMPILE_OPTIONS
  "$<$<C_COMPILER_ID:GNU>:-fno-crossjumping;-fno-gcse;-fno-tree-slp-vectorize>")
