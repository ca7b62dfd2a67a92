add_subdirectory(codec)

add_library(luad_runtime STATIC core/limits.cc)
target_include_directories(luad_runtime PUBLIC include)
target_link_libraries(luad_runtime PUBLIC absl::statusor PRIVATE luad_options absl::strings absl::time)
