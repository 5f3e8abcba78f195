# Finds the CUDA toolkit and cuDNN. CMake's FindCUDAToolkit cannot serve: it needs a libcudart.so, and pip's wheels
# have only versioned names.

include_guard(GLOBAL)
include(${CMAKE_CURRENT_LIST_DIR}/FindGpuLibrary.cmake)

function(flopwatch_stop_without_cuda problem)
  message(FATAL_ERROR " flopwatch cannot build its CUDA backend: ${problem}.\n"
                      " Install the CUDA Toolkit 12 or 13 with cuBLAS (from NVIDIA or conda-forge; 13 also from pip),\n"
                      " and put nvcc on PATH or set CUDAToolkit_ROOT. See docs/building.md.")
endfunction()

# Sets flopwatch_nvcc, flopwatch_cuda_major and flopwatch_cuda_prefixes; all are empty without a toolkit.
function(flopwatch_find_nvcc)
  unset(flopwatch_nvcc)
  if(CMAKE_CUDA_COMPILER AND NOT CMAKE_CUDA_COMPILER_ID STREQUAL "Clang")
    find_program(flopwatch_nvcc "${CMAKE_CUDA_COMPILER}" NO_CACHE)
  elseif(DEFINED ENV{CUDACXX})
    find_program(flopwatch_nvcc "$ENV{CUDACXX}" NO_CACHE)
  elseif(CUDAToolkit_ROOT OR DEFINED ENV{CUDAToolkit_ROOT})
    find_program(flopwatch_nvcc nvcc NO_CACHE NO_DEFAULT_PATH PATHS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT
                 PATH_SUFFIXES bin)
  else()
    flopwatch_nvidia_wheels(wheels)
    list(TRANSFORM wheels APPEND /cu13)
    find_program(flopwatch_nvcc nvcc NO_CACHE PATHS ENV CUDA_PATH ENV CUDA_HOME /usr/local/cuda /opt/cuda ${wheels}
                 PATH_SUFFIXES bin)
  endif()

  set(major "")
  set(prefixes "")
  if(flopwatch_nvcc)
    execute_process(COMMAND "${flopwatch_nvcc}" --version OUTPUT_VARIABLE version ERROR_QUIET)
    if(version MATCHES "release ([0-9]+)")
      set(major ${CMAKE_MATCH_1})
    endif()
    # What is on PATH may be a wrapper, so nvcc is asked where it lives. The file does not have to exist.
    execute_process(COMMAND "${flopwatch_nvcc}" --dryrun -E none.cu OUTPUT_VARIABLE steps ERROR_VARIABLE steps)
    if(steps MATCHES "#\\$ TOP=([^\r\n]+)")
      get_filename_component(top "${CMAKE_MATCH_1}" ABSOLUTE)
      file(GLOB targets "${top}/targets/*")
      list(APPEND prefixes "${top}" ${targets})
    endif()
    get_filename_component(beside "${flopwatch_nvcc}/../.." ABSOLUTE)
    list(APPEND prefixes "${beside}")
  else()
    set(flopwatch_nvcc "")
  endif()
  set(flopwatch_nvcc "${flopwatch_nvcc}" PARENT_SCOPE)
  set(flopwatch_cuda_major "${major}" PARENT_SCOPE)
  set(flopwatch_cuda_prefixes "${prefixes}" PARENT_SCOPE)
endfunction()

# flopwatch_find_nvidia_library(<Name> <major version of the library>), in the toolkit or in pip's wheels.
function(flopwatch_find_nvidia_library name version)
  string(TOLOWER ${name} lower)
  flopwatch_nvidia_wheels(wheels)
  set(prefixes ${flopwatch_cuda_prefixes})
  foreach(folder IN LISTS wheels)
    # The wheels for every major version of CUDA install to the same folder.
    file(GLOB matching "${folder}/../nvidia_${lower}_cu${flopwatch_cuda_major}-*")
    if(matching)
      list(APPEND prefixes "${folder}/${lower}")
    endif()
  endforeach()
  flopwatch_optional_gpu_library(${name} HEADER ${lower}.h NAMES ${lower} lib${lower}.so.${version} PREFIXES ${prefixes})
endfunction()

# Defines flopwatch::cudart, flopwatch::cublaslt, flopwatch::cudnn_library and flopwatch::nccl_library, each where it is found.
function(flopwatch_find_cuda)
  flopwatch_find_nvcc()
  set(major "${flopwatch_cuda_major}")
  set(problem "")
  if(NOT major)
    set(problem "no nvcc was found")
  elseif(major LESS 12)
    set(problem "${flopwatch_nvcc} is of CUDA ${major}, which has no C++20")
  else()
    # The same runtime as CMake gives to .cu files, or a program would hold two.
    string(TOUPPER "${CMAKE_CUDA_RUNTIME_LIBRARY}" kind)
    set(runtime cudart_static)
    if(kind STREQUAL "SHARED")
      set(runtime cudart libcudart.so.${major})
    endif()
    flopwatch_import_gpu_library(flopwatch::cudart HEADER cuda_runtime_api.h NAMES ${runtime}
                                 PREFIXES ${flopwatch_cuda_prefixes})
    flopwatch_nvidia_wheels(wheels)
    list(TRANSFORM wheels APPEND /cu${major} OUTPUT_VARIABLE since_13)
    list(TRANSFORM wheels APPEND /cublas OUTPUT_VARIABLE before_13)
    flopwatch_import_gpu_library(flopwatch::cublaslt HEADER cublasLt.h NAMES cublasLt libcublasLt.so.${major}
                                 PREFIXES ${flopwatch_cuda_prefixes} ${since_13} ${before_13})
    if(NOT TARGET flopwatch::cudart OR NOT TARGET flopwatch::cublaslt)
      set(problem "the toolkit of ${flopwatch_nvcc} lacks the runtime, or both it and pip's wheels lack cuBLASLt")
    endif()
  endif()

  if(NOT problem)
    target_link_libraries(flopwatch::cudart INTERFACE ${CMAKE_DL_LIBS} "$<$<PLATFORM_ID:Linux>:rt;pthread>")
    flopwatch_find_nvidia_library(cuDNN 9)
    flopwatch_find_nvidia_library(NCCL 2)
  elseif(FLOPWATCH_CUDA STREQUAL "AUTO")
    message(STATUS "flopwatch: no flopwatch::cuda, since ${problem}")
  else()
    flopwatch_stop_without_cuda("${problem}")
  endif()
endfunction()

# CMake knows nvcc's flag for C++20 only from 3.25.2. In the cache, it reaches a consuming project's folders too.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20 CACHE INTERNAL "")
endif()
