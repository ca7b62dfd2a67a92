find_package(GTest REQUIRED)
include(GoogleTest)

# luad_test(NAME SOURCES file... LIBRARIES target...) defines one GoogleTest program, whose tests have
# its name as their label.
function(luad_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name} PRIVATE luad_options GTest::gmock_main ${test_LIBRARIES})
  target_compile_definitions(${name} PRIVATE LUAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising test code takes longer than it saves.
  target_compile_options(${name} PRIVATE -O0)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120 LABELS ${name})
endfunction()

add_subdirectory(codec)
add_subdirectory(runtime)
add_subdirectory(support)
add_subdirectory(store)
add_subdirectory(http)
add_subdirectory(client)
add_subdirectory(e2e)
add_subdirectory(examples)
add_subdirectory(embed)
