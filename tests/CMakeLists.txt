# What a Catch2 program links. Catch2 2.13 may come without a compiled main function.
add_library(flopwatch_catch_main INTERFACE)
target_link_libraries(flopwatch_catch_main INTERFACE flopwatch::catch2)
if(TARGET Catch2::Catch2WithMain)
  target_link_libraries(flopwatch_catch_main INTERFACE Catch2::Catch2WithMain)
else()
  file(CONFIGURE OUTPUT catch_main.cpp CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
  add_library(catch_main STATIC "${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp")
  target_link_libraries(catch_main PRIVATE Catch2::Catch2)
  target_link_libraries(flopwatch_catch_main INTERFACE catch_main)
endif()
add_library(flopwatch_catch_program INTERFACE)
target_link_libraries(flopwatch_catch_program INTERFACE flopwatch_available flopwatch_catch_main)

# No folder can be made there, so the command's choices of kernels last neither between tests nor beyond them.
set(flopwatch_no_cache XDG_CACHE_HOME=set:/dev/null)
set(flopwatch_no_cache ${flopwatch_no_cache} PARENT_SCOPE)

# flopwatch_add_catch_test(<name> <program> <argument>...). A run in which nothing was asserted had nothing to run on,
# and is reported as skipped. Where Catch2 has SKIP, a test case that neither asserts nor skips fails.
function(flopwatch_add_catch_test name)
  if(Catch2_VERSION VERSION_GREATER_EQUAL 3.3)
    set(strict --warn NoAssertions)
  endif()
  add_test(NAME ${name} COMMAND ${ARGN} ${strict})
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "\nassertions: - none -\n"
    ENVIRONMENT_MODIFICATION ${flopwatch_no_cache})
endfunction()

function(flopwatch_add_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE flopwatch_catch_program)
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()

flopwatch_glob(tests GLOB_RECURSE *_test.cpp)
list(FILTER tests EXCLUDE REGEX "^standalone/")
flopwatch_glob(support GLOB support/*.cpp)
flopwatch_add_test_program(flopwatch_tests ${tests} ${support})

flopwatch_glob(emulator GLOB emulator/*.cpp)
add_library(flopwatch_emulator STATIC ${emulator})
target_link_libraries(flopwatch_emulator PUBLIC flopwatch_available)
target_include_directories(flopwatch_emulator PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
set_target_properties(flopwatch_emulator PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(flopwatch_tests PRIVATE flopwatch_emulator)

# The command with the emulator in the place of CUDA, on which tools/gpu_check.py is rehearsed.
flopwatch_add_devices(flopwatch_emulated_devices FLOPWATCH_HAVE_CUDA=1 FLOPWATCH_HAVE_HIP=0)
flopwatch_add_command(flopwatch_on_emulator flopwatch_emulated_devices alone rehearsal/emulated_gpu.cpp)
target_link_libraries(flopwatch_on_emulator PRIVATE flopwatch_emulator)

target_compile_definitions(flopwatch_tests PRIVATE
  "FLOPWATCH_COMMAND=\"$<TARGET_FILE:${flopwatch_tested_command}>\""
  "FLOPWATCH_COMMAND_HAS_MPI=$<IN_LIST:${PROJECT_SOURCE_DIR}/tools/flopwatch/launch/mpi.cpp,$<TARGET_PROPERTY:flopwatch_command,SOURCES>>"
  "FLOPWATCH_SWEEP=\"$<TARGET_FILE:example_sweep>\""
  "FLOPWATCH_RELEASES=\"${CMAKE_CURRENT_SOURCE_DIR}/compatibility\""
  "FLOPWATCH_SCHEMA=\"${PROJECT_SOURCE_DIR}/docs/results.schema.json\"")
add_dependencies(flopwatch_tests ${flopwatch_tested_command} example_sweep)

add_library(nvml_stand_in MODULE nvml/stand_in.cpp)
target_link_libraries(nvml_stand_in PRIVATE flopwatch::flopwatch)
target_compile_definitions(flopwatch_tests PRIVATE "FLOPWATCH_NVML_STAND_IN=\"$<TARGET_FILE:nvml_stand_in>\"")
add_dependencies(flopwatch_tests nvml_stand_in)

if(TARGET flopwatch::mpi)
  target_link_libraries(flopwatch_tests PRIVATE flopwatch::mpi)
  target_compile_definitions(flopwatch_tests PRIVATE
    "FLOPWATCH_ON_RANKS=\"$<TARGET_FILE:flopwatch_on_ranks>\"" "FLOPWATCH_MPIRUN=\"${MPIEXEC_EXECUTABLE}\"")
  add_dependencies(flopwatch_tests flopwatch_on_ranks)
  # Every rank runs the hidden test cases of mpi/, in the same order.
  foreach(ranks IN ITEMS 2 4)
    add_test(NAME mpi/${ranks} COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:flopwatch_tests> --order decl "[ranks]")
    set_tests_properties(mpi/${ranks} PROPERTIES PROCESSORS 2)
  endforeach()
endif()

# Eigen and oneDNN make each translation unit costly, so folders that instantiate the same templates are compiled
# as one. A folder that is not named here is a batch of its own. CMAKE_UNITY_BUILD_BATCH_SIZE=0 makes one batch of
# all, which takes less work but only one core.
set_target_properties(flopwatch_tests PROPERTIES UNITY_BUILD ON)
if(NOT CMAKE_UNITY_BUILD_BATCH_SIZE EQUAL 0)
  set_target_properties(flopwatch_tests PROPERTIES UNITY_BUILD_MODE GROUP)
endif()
foreach(source IN LISTS tests support)
  string(REGEX MATCH "^[a-z0-9_]+" batch "${source}")
  if(batch MATCHES "^(core|harness|probes|io|report)$")
    set(batch plain)
  elseif(batch MATCHES "^(ops|backends|check|support)$")
    set(batch kernels)
  elseif(batch MATCHES "^(layers|models|run|mpi)$")
    set(batch models)
  endif()
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${batch})
endforeach()

# One process for each file name. The last takes all that the others leave, so that a test case that is written in
# a shared header is run too.
list(FILTER tests EXCLUDE REGEX "^mpi/")
list(TRANSFORM tests REPLACE "^(.*/)?([^/]+)_test\\.cpp$" "\\2" OUTPUT_VARIABLE names)
list(REMOVE_DUPLICATES names)
list(POP_BACK names last)
set(the_rest "~[.]")
foreach(name IN LISTS names)
  flopwatch_add_catch_test(${name} flopwatch_tests --filenames-as-tags "[#${name}_test]~[.]")
  string(APPEND the_rest "~[#${name}_test]")
endforeach()
flopwatch_add_catch_test(${last} flopwatch_tests --filenames-as-tags "${the_rest}")

# Its kernels cheat with a second CPU, which they must be able to get.
set_tests_properties(threading PROPERTIES PROCESSORS 2)

if(TARGET flopwatch::mpi)
  # Open MPI must be told that root and more ranks than cores are meant, and it does not free all that it allocates.
  set_tests_properties(mpi/2 mpi/4 mpi_command PROPERTIES ENVIRONMENT "OMPI_ALLOW_RUN_AS_ROOT=1;\
OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1;\
PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe;LSAN_OPTIONS=detect_leaks=0")
endif()

add_subdirectory(compatibility)

# These change something for the whole process, such as operator new.
flopwatch_glob(standalone GLOB standalone/*.cpp)
foreach(source IN LISTS standalone)
  cmake_path(GET source STEM name)
  flopwatch_add_test_program(standalone_${name} ${source})
  flopwatch_add_catch_test(standalone/${name} standalone_${name})
endforeach()

target_compile_options(standalone_own_eigen PRIVATE -O0)
if(TARGET standalone_onednn_step)
  target_link_options(standalone_onednn_step PRIVATE LINKER:--wrap=dnnl_primitive_execute,--wrap=dnnl_sgemm)
endif()

# It is skipped where there is no Chromium. Without Python, it is left out, unless a browser is required.
find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  add_test(NAME report_browser
    COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/report/browser_test.py" $<TARGET_FILE:${flopwatch_tested_command}>)
  set_tests_properties(report_browser PROPERTIES SKIP_RETURN_CODE 77)
  add_test(NAME rehearsal
    COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/rehearsal/gpu_check_test.py" "${PROJECT_BINARY_DIR}")
  set_tests_properties(rehearsal PROPERTIES ENVIRONMENT_MODIFICATION ${flopwatch_no_cache})
elseif("$ENV{FLOPWATCH_REQUIRE_BROWSER}" STREQUAL "1")
  message(FATAL_ERROR "FLOPWATCH_REQUIRE_BROWSER is 1, but the browser test needs Python 3.10 or later")
endif()
