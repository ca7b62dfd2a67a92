luad_test(embed_test SOURCES api_test.cc LIBRARIES luad_embed luad_lua)

# A module built with a sanitizer does not load in an interpreter built without.
if(NOT LUAD_SANITIZE)
  luad_test(interpreter_test SOURCES interpreter_test.cc LIBRARIES luad_test_support)
  add_dependencies(interpreter_test luad_module example_host)
  target_compile_definitions(interpreter_test PRIVATE
    LUAD_MODULE="$<TARGET_FILE:luad_module>" LUAD_EXAMPLE_HOST="$<TARGET_FILE:example_host>")

  luad_test(install_test SOURCES install_test.cc LIBRARIES luad_test_support)
  add_dependencies(install_test luad luactl luad_module luad_shared)
  target_compile_definitions(install_test PRIVATE LUAD_CMAKE="${CMAKE_COMMAND}"
    LUAD_BINARY_DIR="${PROJECT_BINARY_DIR}" LUAD_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
endif()
