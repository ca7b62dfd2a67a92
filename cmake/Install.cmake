# What `cmake --install` puts under its prefix.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(data_dir ${CMAKE_INSTALL_DATADIR}/luad)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/luad)

if(LUAD_DAEMON)
  install(TARGETS luad luactl)
  install(DIRECTORY proto/luad DESTINATION ${data_dir}/proto)
endif()
install(DIRECTORY lua/meta DESTINATION ${data_dir})
install(TARGETS luad_module LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/lua/5.4)

install(FILES runtime/include/luad/embed.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/luad)
install(TARGETS luad_shared EXPORT luad INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT luad NAMESPACE luad:: FILE luadConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(luadConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/luadConfigVersion.cmake DESTINATION ${package_dir})
