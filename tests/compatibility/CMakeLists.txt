# Each release has a folder of programs, command lines and files. Add a folder, and never edit one.
# tools/compatibility_test.cpp runs the command lines.

# Each program is built with flopwatch::compiled, and again with the headers alone. Those of the latter that take
# long to compile are left to the target header_only_programs, which builds and runs them.
add_custom_target(header_only_programs)
flopwatch_glob(programs GLOB */*.cpp)
foreach(form IN ITEMS headers compiled)
  foreach(source IN LISTS programs)
    string(REGEX REPLACE "\\.cpp$" "/${form}" name "compatibility/${source}")
    string(MAKE_C_IDENTIFIER "${name}" target)
    cmake_path(GET source PARENT_PATH release)
    add_executable(${target} ${source})
    if(name MATCHES "/embedding/headers$")
      target_link_libraries(${target} PRIVATE flopwatch::energy)
      set_target_properties(${target} PROPERTIES CXX_STANDARD 17)
    else()
      target_link_libraries(${target} PRIVATE flopwatch_catch_main flopwatch_headers $<$<STREQUAL:${form},compiled>:flopwatch::compiled>)
    endif()
    target_compile_options(${target} PRIVATE -O0)  # They compile in half of the time, and hardly compute.
    file(COPY ${release} DESTINATION ${form} PATTERN *pp EXCLUDE)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${form}/${release}")
    if(form STREQUAL "compiled" OR name MATCHES "/(embedding|unit_tests)/")
      add_test(NAME ${name} COMMAND ${target} WORKING_DIRECTORY "${folder}")
    else()
      set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
      add_custom_target(run_${target} COMMAND ${target} WORKING_DIRECTORY "${folder}" VERBATIM)
      add_dependencies(header_only_programs run_${target})
    endif()
  endforeach()
endforeach()
