add_library(luad_fuzz_target STATIC decoder_fuzzer.cc seeds.cc)
target_link_libraries(luad_fuzz_target PUBLIC luad_test_codec)

if(LUAD_SANITIZE MATCHES fuzzer)
  # The library that has plain.cc would have the whole RPC layer compiled with it.
  target_sources(luad_fuzz_target PRIVATE ${PROJECT_SOURCE_DIR}/server/plain.cc)
  target_link_libraries(luad_fuzz_target
    PRIVATE luad_msgpack protobuf::libprotobuf absl::inlined_vector absl::strings fmt::fmt)

  add_executable(decoder_fuzzer $<TARGET_OBJECTS:luad_fuzz_target>)
  target_link_libraries(decoder_fuzzer PRIVATE luad_fuzz_target)
  target_link_options(decoder_fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(decoder_fuzzer PROPERTIES
    LINKER_LANGUAGE CXX RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
else()
  target_link_libraries(luad_fuzz_target PRIVATE luad_server_parts)
endif()

add_executable(write_seeds write_seeds.cc)
target_link_libraries(write_seeds PRIVATE luad_fuzz_target)
set_target_properties(write_seeds PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

luad_test(fuzz_replay_test SOURCES replay_test.cc LIBRARIES luad_fuzz_target)
