find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(luad_limits STATIC core/limits.cc)
target_include_directories(luad_limits PUBLIC include)
target_link_libraries(luad_limits PUBLIC absl::statusor PRIVATE luad_options absl::strings absl::time)

# Each of these becomes a string literal that vm/embedded.cc includes.
foreach(file lua/scheduler.lua lua/lib/repl.lua lua/lib/require.lua lua/lib/task.lua)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} lua_text)
  file(CONFIGURE OUTPUT embedded/${file}.inc CONTENT "R\"lua(@lua_text@)lua\"\n" @ONLY)
endforeach()

add_library(luad_core STATIC
  core/budget.cc core/channel.cc core/clock.cc core/mailbox.cc core/named_channels.cc core/pool.cc
  core/stack.cc)
target_link_libraries(luad_core
  PUBLIC luad_limits Boost::context Threads::Threads fmt::fmt absl::flat_hash_map
  PRIVATE luad_options)

# What touches Lua is compiled twice: for the patched Lua of the daemon, and for any Lua of a host.
# Each library completes it with its own version of vm/environment.h and vm/ticks.h.
set(codec_sources
  bindings/json.cc codec/fault.cc codec/json_decode.cc codec/json_encode.cc codec/pack.cc
  codec/packed.cc codec/shape.cc codec/text.cc codec/unpack.cc)
set(codec_libraries
  luad_options luad_limits luad_utf8 luad_msgpack luad_rapidjson absl::inlined_vector absl::strings
  fmt::fmt)
set(vm_sources
  bindings/channel.cc bindings/coroutine.cc bindings/task.cc bindings/task_group.cc
  bindings/task_lock.cc bindings/thread.cc
  vm/anchors.cc vm/census.cc vm/crew.cc vm/embedded.cc vm/errand.cc vm/failure.cc vm/heap.cc
  vm/instance.cc vm/instance_host.cc vm/instance_lasting.cc vm/instance_limits.cc
  vm/instance_memory.cc vm/room.cc vm/running_script.cc
  vm/source.cc vm/task.cc vm/traceback.cc vm/unjoined.cc vm/vm.cc vm/wait.cc)
set(vm_libraries luad_options luad_core absl::flat_hash_set absl::random_random absl::strings)
set_source_files_properties(vm/embedded.cc
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/embedded)

if(LUAD_DAEMON)
  add_library(luad_codec STATIC ${codec_sources})
  target_link_libraries(luad_codec PUBLIC luad_limits luad_lua luad_utf8 PRIVATE ${codec_libraries})

  # The sandboxed runtime, behind luad/runtime.h.
  add_library(luad_runtime STATIC
    ${vm_sources} roster.cc runtime.cc vm/reclaimer.cc vm/recount.cc vm/ticks.cc
    bindings/output.cc bindings/reply.cc bindings/script.cc bindings/service.cc
    sandbox/base.cc sandbox/child.cc sandbox/eval_cache.cc sandbox/modules.cc sandbox/sandbox.cc
    sandbox/script_main.cc
    service/caller.cc service/desk.cc service/directory.cc service/repl.cc service/running_call.cc
    service/service.cc)
  target_link_libraries(luad_runtime PUBLIC luad_limits PRIVATE luad_codec ${vm_libraries})
  add_subdirectory(http)
  add_subdirectory(store)
endif()

# The runtime for a host's own Lua, behind luad/embed.h. It links no Lua.
add_library(luad_stock_lua INTERFACE)
target_link_libraries(luad_stock_lua INTERFACE luad_lua_headers ${codec_libraries} ${vm_libraries})
target_compile_definitions(luad_stock_lua INTERFACE "LUA_USER_H=\"runtime/embed/stock_hooks.h\"")

add_library(luad_stock_objects OBJECT ${codec_sources} ${vm_sources})
target_link_libraries(luad_stock_objects PRIVATE luad_stock_lua)
# Linters and editors need to see each file once.
set_target_properties(luad_stock_objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(luad_embed STATIC
  $<TARGET_OBJECTS:luad_stock_objects>
  embed/embed.cc embed/loop.cc embed/module.cc embed/pinned_fork.cc embed/stock_hooks.cc)
target_include_directories(luad_embed PUBLIC include)
target_link_libraries(luad_embed PRIVATE luad_stock_lua absl::time)

# luad.so for `require "luad"`, and the same as a library for other projects to link. Lua unloads a
# module when it closes, while a worker may still run.
add_library(luad_module MODULE embed/exports.map)
add_library(luad_shared SHARED embed/exports.map)
add_library(luad::embed ALIAS luad_shared)
foreach(library luad_module luad_shared)
  target_link_libraries(${library} PRIVATE luad_embed)
  target_link_options(${library} PRIVATE
    LINKER:--undefined=luaopen_luad LINKER:-z,nodelete
    LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/embed/exports.map)
  set_target_properties(${library} PROPERTIES
    LINKER_LANGUAGE CXX OUTPUT_NAME luad LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
set_target_properties(luad_module PROPERTIES PREFIX "")
set_target_properties(luad_shared PROPERTIES
  EXPORT_NAME embed SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_include_directories(luad_shared
  INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

set_target_properties(luad_utf8 luad_limits luad_core luad_stock_objects luad_embed PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
