luad_test(codec_test
  SOURCES interruption_test.cc pack_test.cc packed_test.cc property_test.cc shape_test.cc vm.cc
  LIBRARIES luad_codec Threads::Threads)
