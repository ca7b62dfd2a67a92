find_package(OpenSSL REQUIRED)

add_library(luad_test_support STATIC certificates.cc daemon.cc process.cc temp_dir.cc)
target_link_libraries(luad_test_support PUBLIC luad_options PRIVATE GTest::gtest OpenSSL::Crypto)
target_compile_definitions(luad_test_support PRIVATE LUAD_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_compile_options(luad_test_support PRIVATE -O0)
