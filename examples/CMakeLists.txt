# Any Lua 5.4 would do for a host. This one is at hand.
add_executable(example_host host/host.c)
target_link_libraries(example_host PRIVATE luad_options luad_embed luad_lua Threads::Threads)
set_target_properties(example_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
