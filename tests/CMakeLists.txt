find_package(GTest REQUIRED)
include(GoogleTest)

# `./dev sanitize thread` builds this and runs the tests whose label starts with "runtime/". A program
# is among them if it runs the runtime in its own process, by naming luad_test_harness or luad_embed
# among its LIBRARIES, and does not depend on luad. ThreadSanitizer cannot see the synchronisation
# inside the system's gRPC, so keep tests that start the daemon in a program of their own.
add_custom_target(runtime_test_programs)

function(luad_discover_tests name)
  get_target_property(libraries ${name} LINK_LIBRARIES)
  get_target_property(dependencies ${name} MANUALLY_ADDED_DEPENDENCIES)
  set(label ${name})
  if(libraries MATCHES "luad_test_harness|luad_embed" AND NOT "luad" IN_LIST dependencies)
    set(label runtime/${name})
    add_dependencies(runtime_test_programs ${name})
  endif()
  set(seconds 120)
  if(LUAD_SANITIZE)
    set(seconds 600)
  endif()
  gtest_discover_tests(${name}
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT ${seconds} PROPERTIES TIMEOUT ${seconds} LABELS ${label})
endfunction()

# luad_test(NAME SOURCES file... LIBRARIES target...) defines one GoogleTest program, whose tests have
# its name in their label.
function(luad_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_link_libraries(${name} PRIVATE luad_options GTest::gmock_main ${test_LIBRARIES})
  target_compile_definitions(${name} PRIVATE LUAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising test code takes longer than it saves.
  target_compile_options(${name} PRIVATE -O0)
  # At the end of the caller's folder, when its dependencies are known.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL luad_discover_tests ${name})")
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
add_subdirectory(soak)
add_subdirectory(runaway)
add_subdirectory(isolation)
add_subdirectory(allocation)
add_subdirectory(boundary)
add_subdirectory(fuzz)
