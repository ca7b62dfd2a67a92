luad_test(runaway_test
  SOURCES catalogue.cc daemon_test.cc neighbour.cc runtime_test.cc
  LIBRARIES luad_client luad_test_harness luad_test_support absl::strings fmt::fmt)
add_dependencies(runaway_test luad)
