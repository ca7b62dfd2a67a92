luad_test(boundary_test
  SOURCES boundary.cc inside_test.cc luactl_test.cc rpc_test.cc
  LIBRARIES luad_client luad_test_codec luad_test_support absl::strings fmt::fmt)
add_dependencies(boundary_test luad luactl)
