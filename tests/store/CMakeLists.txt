luad_test(store_test
  SOURCES database_test.cc full_disk_test.cc sharing_test.cc store_test.cc
  LIBRARIES luad_storage luad_test_harness luad_test_support)

luad_test(store_daemon_test SOURCES daemon_test.cc LIBRARIES luad_storage luad_test_support)
add_dependencies(store_daemon_test luad luactl)
