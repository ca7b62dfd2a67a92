luad_test(client_test
  SOURCES answer_window_test.cc call_batcher_test.cc client_test.cc command_line_test.cc
          daemon_log_test.cc discovery_test.cc escape_test.cc input_test.cc latency_test.cc
          listing_test.cc printer_test.cc source_test.cc value_test.cc
  LIBRARIES luactl_parts luad_lua luad_test_support absl::cleanup)
