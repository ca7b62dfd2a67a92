find_package(Boost REQUIRED CONFIG)
find_package(SQLite3 3.37 REQUIRED)

# Version 1 of the format becomes a string literal that schema.cc includes.
file(GLOB schema_files CONFIGURE_DEPENDS schema/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema_files})
set(schema "")
foreach(file ${schema_files})
  file(READ ${file} sql)
  string(APPEND schema "${sql}\n")
endforeach()
file(CONFIGURE OUTPUT embedded/version_1.inc CONTENT "R\"sql(@schema@)sql\",\n" @ONLY)
set_source_files_properties(schema.cc
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/embedded)

add_library(luad_storage STATIC
  connection.cc database.cc disk_room.cc disk_share.cc schema.cc write_ahead_log.cc
  sqlite_store.cc store_batcher.cc store_engine.cc store_keys.cc store_queue.cc store_reader.cc
  store_sweeper.cc store_table.cc)
target_link_libraries(luad_storage
  PUBLIC luad_options luad_limits absl::flat_hash_map absl::statusor
  PRIVATE Boost::headers SQLite::SQLite3 Threads::Threads absl::inlined_vector fmt::fmt)
