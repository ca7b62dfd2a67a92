add_executable(luad_soak driver.cc main.cc)
set_target_properties(luad_soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(luad_soak PRIVATE
  luad_client luad_test_http_server absl::strings absl::synchronization fmt::fmt)
target_compile_options(luad_soak PRIVATE -O0)
add_dependencies(luad_soak luad)

add_test(NAME Soak.AFewSeconds COMMAND luad_soak 3)
set_tests_properties(Soak.AFewSeconds PROPERTIES TIMEOUT 300 LABELS luad_soak)
