# Defines luad_proto (the messages) and luad_grpc (the service), apart so that most files can do
# without gRPC's headers.

find_package(Protobuf CONFIG QUIET GLOBAL)
if(NOT Protobuf_FOUND)
  # Debian 12's Protobuf has no CMake package of its own.
  find_package(Protobuf MODULE REQUIRED GLOBAL)
endif()
find_package(gRPC CONFIG REQUIRED GLOBAL)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/luad/v1/luad)
add_custom_command(
  OUTPUT ${generated}.pb.cc ${generated}.pb.h ${generated}.grpc.pb.cc ${generated}.grpc.pb.h
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR}
          --cpp_out ${CMAKE_CURRENT_BINARY_DIR} --grpc_out ${CMAKE_CURRENT_BINARY_DIR}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> luad/v1/luad.proto
  DEPENDS luad/v1/luad.proto
  VERBATIM)

add_library(luad_proto STATIC ${generated}.pb.cc)
target_include_directories(luad_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(luad_proto PUBLIC protobuf::libprotobuf)

add_library(luad_grpc STATIC ${generated}.grpc.pb.cc)
target_link_libraries(luad_grpc PUBLIC luad_proto gRPC::grpc++)
