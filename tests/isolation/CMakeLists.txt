luad_test(isolation_test SOURCES isolation_test.cc LIBRARIES luad_test_support absl::strings fmt::fmt)
add_dependencies(isolation_test luad luactl)
