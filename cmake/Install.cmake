# What `cmake --install` and CPack put in place: the components "headers", which needs no build, and "command".

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

block()
  set(package "${CMAKE_INSTALL_DATADIR}/cmake/flopwatch")
  set(pkgconfig "${CMAKE_INSTALL_DATADIR}/pkgconfig")
  configure_package_config_file(cmake/flopwatchConfig.cmake.in flopwatchConfig.cmake INSTALL_DESTINATION "${package}"
    PATH_VARS CMAKE_INSTALL_INCLUDEDIR NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
  # A program that was written against one release works with every later one.
  write_basic_package_version_file(flopwatchConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
  file(RELATIVE_PATH flopwatch_from_pkgconfig_to_include
       "${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
  configure_file(cmake/flopwatch.pc.in flopwatch.pc @ONLY)

  set(modules CompiledLibrary EnableCuda EnableHip FindCuda FindDependencies FindGpuLibrary FindHip FindOnednn GpuTargets LibraryTargets)
  list(TRANSFORM modules REPLACE "(.+)" "cmake/\\1.cmake")
  install(DIRECTORY include/flopwatch TYPE INCLUDE COMPONENT headers)
  install(DIRECTORY src DESTINATION "${package}" COMPONENT headers)
  install(FILES ${modules} "${PROJECT_BINARY_DIR}/flopwatchConfig.cmake"
                "${PROJECT_BINARY_DIR}/flopwatchConfigVersion.cmake" DESTINATION "${package}" COMPONENT headers)
  install(FILES "${PROJECT_BINARY_DIR}/flopwatch.pc" DESTINATION "${pkgconfig}" COMPONENT headers)
  install(FILES CHANGELOG.md LICENSE README.md TYPE DOC COMPONENT headers)
  install(DIRECTORY docs examples TYPE DOC COMPONENT headers PATTERN CMakeLists.txt EXCLUDE)

  install(TARGETS flopwatch_command RUNTIME_DEPENDENCY_SET libraries COMPONENT command)
  # The libraries in build/deps go with the command, since the checkout may not last. Others stay where they are.
  set(private "${CMAKE_INSTALL_LIBDIR}/flopwatch")
  file(RELATIVE_PATH beside "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}/flopwatch")
  set_target_properties(flopwatch_command PROPERTIES INSTALL_RPATH "$ORIGIN/${beside}" INSTALL_RPATH_USE_LINK_PATH ON)
  install(RUNTIME_DEPENDENCY_SET libraries DESTINATION "${private}" COMPONENT command
          PRE_EXCLUDE_REGEXES "^lib(c|m|dl|rt|pthread)\\.so" "^ld-" POST_INCLUDE_REGEXES "/build/deps/" POST_EXCLUDE_REGEXES ".")
endblock()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_VENDOR "The flopwatch authors")
set(CPACK_PACKAGE_CONTACT "The flopwatch authors")
set(CPACK_PACKAGE_DESCRIPTION "A header-only C++ library, and a command that runs its workloads.")
set(CPACK_PACKAGE_FILE_NAME "flopwatch-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "/build/")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libeigen3-dev, nlohmann-json3-dev, rapidjson-dev, libcli11-dev, catch2")
include(CPack)
