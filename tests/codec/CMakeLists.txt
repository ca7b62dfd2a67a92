# The fuzzer links this too, so it does without GoogleTest.
add_library(luad_test_codec STATIC tree.cc vm.cc)
target_link_libraries(luad_test_codec
  PUBLIC luad_options luad_codec PRIVATE luad_msgpack absl::strings fmt::fmt)
target_compile_definitions(luad_test_codec PRIVATE LUAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

luad_test(codec_test
  SOURCES checks_test.cc interruption_test.cc pack_test.cc packed_test.cc property_test.cc
          shape_test.cc
  LIBRARIES luad_test_codec Threads::Threads)
