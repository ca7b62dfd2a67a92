find_package(GTest REQUIRED)
include(GoogleTest)

# luad_test(NAME [IN_PROCESS] SOURCES file... LIBRARIES target...) defines one GoogleTest program.
# IN_PROCESS labels those that run the runtime themselves, which is what `./dev sanitize` runs.
function(luad_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "IN_PROCESS" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name} PRIVATE luad_options GTest::gmock_main ${test_LIBRARIES})
  target_compile_definitions(${name} PRIVATE LUAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising test code takes longer than it saves.
  target_compile_options(${name} PRIVATE -O0)
  if(test_IN_PROCESS)
    set(labels LABELS in-process)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120 ${labels})
endfunction()

add_subdirectory(codec)
add_subdirectory(runtime)
add_subdirectory(support)
add_subdirectory(client)
add_subdirectory(e2e)
add_subdirectory(embed)
