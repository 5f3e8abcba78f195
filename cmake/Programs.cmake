# How this project's own programs are built. None of it reaches a project that consumes flopwatch.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20 CACHE STRING "The C++ standard of flopwatch's own programs")
set(CMAKE_CXX_EXTENSIONS OFF)
foreach(language IN ITEMS CUDA HIP)
  set(CMAKE_${language}_STANDARD 20)
  set(CMAKE_${language}_EXTENSIONS OFF)
endforeach()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

find_program(flopwatch_ccache ccache NO_CACHE)
if(flopwatch_ccache AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${flopwatch_ccache}")
endif()
foreach(language IN ITEMS CUDA HIP)
  if(flopwatch_ccache AND NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER)
    # Otherwise ccache judges by one pass of the preprocessor, and misses an edit for another architecture.
    set(CMAKE_${language}_COMPILER_LAUNCHER env CCACHE_DEPEND=1 "${flopwatch_ccache}")
  endif()
endforeach()

if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  # The host code that nvcc generates has GNU line markers and C casts, so it goes without those two warnings.
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX,HIP>:-Wall;-Wextra;-Wpedantic;-Wconversion;-Wsign-conversion;-Wshadow;-Wold-style-cast>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Wconversion,-Wsign-conversion,-Wshadow>")
endif()

# g++ spends an eighth of its time on collecting garbage. Putting that off costs half a gigabyte for each job.
cmake_host_system_information(RESULT flopwatch_memory_mib QUERY TOTAL_PHYSICAL_MEMORY)
if(flopwatch_memory_mib GREATER 15000)
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=1000000>")
endif()

# Only now, so that it gets the options above.
include(${CMAKE_CURRENT_LIST_DIR}/CompiledLibrary.cmake)

# All of the library that this machine can build: as headers, and with flopwatch::compiled.
find_package(Threads REQUIRED)
add_library(flopwatch_headers INTERFACE)
target_link_libraries(flopwatch_headers INTERFACE
  flopwatch::runner flopwatch::reference $<TARGET_NAME_IF_EXISTS:flopwatch::onednn> Threads::Threads)
target_compile_definitions(flopwatch_headers INTERFACE FLOPWATCH_HAVE_ONEDNN=$<TARGET_EXISTS:flopwatch::onednn>)
add_library(flopwatch_available INTERFACE)
target_link_libraries(flopwatch_available INTERFACE flopwatch_headers flopwatch::compiled)

set(flopwatch_gpu_definitions
  FLOPWATCH_HAVE_CUDA=$<TARGET_EXISTS:flopwatch::cuda> FLOPWATCH_HAVE_HIP=$<TARGET_EXISTS:flopwatch::hip>)

# Sets <result> to a regular expression for the paths that have <word> as a whole word: meter_hip.cpp, not chip.cpp.
function(flopwatch_word_pattern result word)
  set(${result} "(^|[^A-Za-z0-9])(${word})([^A-Za-z0-9]|$)" PARENT_SCOPE)
endfunction()

# flopwatch_glob(<result> GLOB|GLOB_RECURSE <pattern>...) lists files relative to the current folder. One with
# "onednn" in its path is left out where there is no oneDNN, and likewise one with the word mpi. One with the word cuda or hip is always left out,
# for GpuPrograms.cmake.
function(flopwatch_glob result mode)
  file(${mode} files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS ${ARGN})
  flopwatch_word_pattern(vendors "cuda|hip")
  list(FILTER files EXCLUDE REGEX "${vendors}")
  if(NOT TARGET flopwatch::onednn)
    list(FILTER files EXCLUDE REGEX onednn)
  endif()
  if(NOT TARGET flopwatch::mpi)
    flopwatch_word_pattern(mpi mpi)
    list(FILTER files EXCLUDE REGEX "${mpi}")
  endif()
  set(${result} "${files}" PARENT_SCOPE)
endfunction()
