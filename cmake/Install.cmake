# What `cmake --install` gives C++ users: the library, its headers and find_package(voxops).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/voxops)
set(config_file ${PROJECT_BINARY_DIR}/voxopsConfig.cmake)
configure_file(cmake/voxopsConfig.cmake.in ${config_file} @ONLY)
set(version_file ${PROJECT_BINARY_DIR}/voxopsConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)

install(TARGETS voxops EXPORT voxopsTargets
        ARCHIVE COMPONENT cpp
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE COMPONENT cpp)
install(EXPORT voxopsTargets NAMESPACE voxops:: DESTINATION ${package_folder} COMPONENT cpp)
install(FILES ${config_file} ${version_file} DESTINATION ${package_folder} COMPONENT cpp)
