file(GLOB luactl_sources CONFIGURE_DEPENDS luactl_*.cc)
if(luactl_sources)
  luad_test(luactl_test SOURCES ${luactl_sources} LIBRARIES luad_test_support)
endif()
