# The programs that main.py drives, apart from luad and luactl.

find_package(mimalloc REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# With the daemon's allocator, so that the floor is not lower than it need be.
add_executable(luad_bench_echo echo.cc)
set_target_properties(luad_bench_echo PROPERTIES OUTPUT_NAME echo)
target_link_libraries(luad_bench_echo PRIVATE mimalloc luad_options luad_grpc absl::synchronization)

foreach(program echo_value paced_calls streamed_calls)
  add_executable(luad_bench_${program} ${program}.cc)
  set_target_properties(luad_bench_${program} PROPERTIES OUTPUT_NAME ${program})
  target_link_libraries(luad_bench_${program} PRIVATE luactl_parts)
endforeach()

add_executable(luad_bench_runaway
  runaway.cc ../tests/runaway/catalogue.cc ../tests/runaway/neighbour.cc)
set_target_properties(luad_bench_runaway PROPERTIES OUTPUT_NAME runaway)
target_link_libraries(luad_bench_runaway PRIVATE luactl_parts luad_limits absl::strings)
target_compile_definitions(luad_bench_runaway PRIVATE LUAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_custom_target(luad_bench
  DEPENDS luad_bench_echo luad_bench_echo_value luad_bench_paced_calls luad_bench_runaway
          luad_bench_streamed_calls)
