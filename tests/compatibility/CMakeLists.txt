# Each release has a folder of programs, command lines and files. Add a folder, and never edit one.
# tools/compatibility_test.cpp runs the command lines.

flopwatch_glob(programs GLOB */*.cpp)
foreach(source IN LISTS programs)
  string(REGEX REPLACE "\\.cpp$" "" name "${source}")
  string(MAKE_C_IDENTIFIER "compatibility/${name}" target)
  cmake_path(GET source PARENT_PATH release)
  add_executable(${target} ${source})
  if(name MATCHES "/embedding$")
    target_link_libraries(${target} PRIVATE flopwatch::energy)
    set_target_properties(${target} PROPERTIES CXX_STANDARD 17)
  else()
    target_link_libraries(${target} PRIVATE flopwatch_catch_program)
  endif()
  target_compile_options(${target} PRIVATE -O0)  # They compile in a third of the time, and hardly compute.
  file(COPY ${release} DESTINATION . PATTERN *pp EXCLUDE)
  add_test(NAME compatibility/${name} COMMAND ${target} WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${release}")
endforeach()
