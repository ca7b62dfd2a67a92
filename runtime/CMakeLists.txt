find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(luad_limits STATIC core/limits.cc)
target_include_directories(luad_limits PUBLIC include)
target_link_libraries(luad_limits PUBLIC absl::statusor PRIVATE luad_options absl::strings absl::time)

add_subdirectory(codec)

# Each of these becomes a string literal that vm/embedded.cc includes.
foreach(file lua/scheduler.lua lua/lib/require.lua lua/lib/task.lua)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} lua_text)
  file(CONFIGURE OUTPUT embedded/${file}.inc CONTENT "R\"lua(@lua_text@)lua\"\n" @ONLY)
endforeach()

add_library(luad_runtime STATIC
  bindings/channel.cc
  bindings/coroutine.cc
  bindings/output.cc
  bindings/task.cc
  bindings/task_group.cc
  bindings/task_lock.cc
  core/budget.cc
  core/channel.cc
  core/clock.cc
  core/mailbox.cc
  core/named_channels.cc
  core/pool.cc
  core/stack.cc
  runtime.cc
  sandbox/base.cc
  sandbox/modules.cc
  sandbox/sandbox.cc
  sandbox/script_main.cc
  sandbox/source.cc
  vm/anchors.cc
  vm/embedded.cc
  vm/failure.cc
  vm/heap.cc
  vm/instance.cc
  vm/instance_limits.cc
  vm/running_script.cc
  vm/task.cc
  vm/ticks.cc
  vm/traceback.cc
  vm/unjoined.cc
  vm/vm.cc
  vm/wait.cc)
target_include_directories(luad_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_link_libraries(luad_runtime
  PUBLIC luad_limits
  PRIVATE luad_options luad_codec Boost::context Threads::Threads fmt::fmt
          absl::flat_hash_map absl::flat_hash_set absl::random_random absl::strings)
