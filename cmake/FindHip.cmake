# Finds the HIP runtime, hipBLASLt, rocBLAS and MIOpen. ROCm's own CMake packages are left alone: they stop with an error
# on Debian's layout, and they would make every file that links them a HIP file.

include_guard(GLOBAL)
include(${CMAKE_CURRENT_LIST_DIR}/FindGpuLibrary.cmake)

function(flopwatch_stop_without_hip problem)
  message(FATAL_ERROR " flopwatch cannot build its HIP backend: ${problem}.\n"
                      " Install ROCm, and set ROCM_PATH unless it is in /opt/rocm. Or, on Debian or Ubuntu:\n"
                      "     sudo apt-get install hipcc libamdhip64-dev rocm-device-libs clang-19 clang-tools-19 lld-19\n"
                      " See docs/building.md.")
endfunction()

# Sets flopwatch_rocm to the prefix that has HIP's headers, or to nothing.
function(flopwatch_find_rocm)
  set(prefixes ${ROCM_PATH} $ENV{ROCM_PATH})
  if(NOT prefixes)
    set(prefixes /opt/rocm $ENV{HIP_PATH} ${CMAKE_PREFIX_PATH} $ENV{CONDA_PREFIX} ${CMAKE_SYSTEM_PREFIX_PATH})
  endif()
  foreach(prefix IN LISTS CMAKE_HIP_COMPILER_ROCM_ROOT prefixes)
    if(EXISTS "${prefix}/include/hip/hip_runtime_api.h")
      set(flopwatch_rocm "${prefix}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(flopwatch_rocm "" PARENT_SCOPE)
endfunction()

# Defines flopwatch::amdhip64, and flopwatch::NAME_library for hipblaslt, rocblas and miopen, each where it is found.
function(flopwatch_find_hip)
  flopwatch_find_rocm()
  flopwatch_import_gpu_library(flopwatch::amdhip64 HEADER hip/hip_runtime_api.h NAMES amdhip64
                               PREFIXES ${flopwatch_rocm})
  if(TARGET flopwatch::amdhip64)
    target_compile_definitions(flopwatch::amdhip64 INTERFACE __HIP_PLATFORM_AMD__)
    target_link_libraries(flopwatch::amdhip64 INTERFACE ${CMAKE_DL_LIBS})
    # Debian's hipBLASLt does not bring along the package of a header that it includes.
    flopwatch_optional_gpu_library(hipBLASLt HEADER hipblaslt/hipblaslt.h hipblas-common/hipblas-common.h NAMES hipblaslt
                                   PREFIXES ${flopwatch_rocm})
    flopwatch_optional_gpu_library(rocBLAS HEADER rocblas/rocblas.h NAMES rocblas PREFIXES ${flopwatch_rocm})
    flopwatch_optional_gpu_library(MIOpen HEADER miopen/miopen.h NAMES MIOpen PREFIXES ${flopwatch_rocm})
  elseif(FLOPWATCH_HIP STREQUAL "AUTO")
    message(STATUS "flopwatch: no flopwatch::hip, since the HIP runtime was not found")
  else()
    flopwatch_stop_without_hip("the HIP runtime was not found")
  endif()
endfunction()
