add_library(luad_runaway_catalogue STATIC catalogue.cc)
target_link_libraries(luad_runaway_catalogue
  PUBLIC luad_options luad_limits PRIVATE absl::strings fmt::fmt)
target_compile_definitions(luad_runaway_catalogue PRIVATE LUAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

luad_test(runaway_test
  SOURCES runtime_test.cc
  LIBRARIES luad_runaway_catalogue luad_test_harness luad_test_support)

luad_test(runaway_daemon_test
  SOURCES daemon_test.cc neighbour.cc
  LIBRARIES luad_client luad_runaway_catalogue luad_test_support)
add_dependencies(runaway_daemon_test luad)
