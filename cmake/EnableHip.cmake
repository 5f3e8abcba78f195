# enable_language(HIP), on ROCm's layout or Debian's, and for this machine's devices. A consuming project may include
# this file in place of that call.

include(${CMAKE_CURRENT_LIST_DIR}/FindHip.cmake)

# Sets <result> to ROCm's own Clang, else to one that is new enough: Debian 12's default crashes on C++20 HIP.
function(flopwatch_find_hip_compiler result)
  if(CMAKE_HIP_COMPILER OR DEFINED ENV{HIPCXX})
    find_program(flopwatch_clang NAMES ${CMAKE_HIP_COMPILER} $ENV{HIPCXX} NO_CACHE)
  else()
    find_program(flopwatch_clang clang++ NO_CACHE NO_DEFAULT_PATH PATHS "${flopwatch_rocm}"
                 PATH_SUFFIXES llvm/bin lib/llvm/bin)
    find_program(flopwatch_clang NAMES clang++-19 clang++-20 clang++-21 clang++-18 clang++-17 clang++ NO_CACHE
                 HINTS "${flopwatch_rocm}/bin")
  endif()
  set(${result} "${flopwatch_clang}" PARENT_SCOPE)
endfunction()

# Sets <result> to the flags that show Clang a distribution's layout.
function(flopwatch_hip_layout_flags result compiler)
  # A newer distribution keeps the device libraries with their Clang, which stops looking there once it has --rocm-path.
  execute_process(COMMAND "${compiler}" -print-resource-dir OUTPUT_VARIABLE resources OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_path(flopwatch_bitcode ockl.bc NO_CACHE NO_DEFAULT_PATH PATHS ENV HIP_DEVICE_LIB_PATH "${resources}" "${resources}/lib"
            "${flopwatch_rocm}/lib/${CMAKE_LIBRARY_ARCHITECTURE}" "${flopwatch_rocm}/lib" "${flopwatch_rocm}"
            PATH_SUFFIXES amdgcn/bitcode)
  set(flags "--rocm-path=${flopwatch_rocm}")
  if(flopwatch_bitcode)
    string(APPEND flags " --rocm-device-lib-path=${flopwatch_bitcode}")
  endif()
  set(${result} "${flags}" PARENT_SCOPE)
endfunction()

# Sets <result> to those of the current GPUs that Clang and its device libraries can compile for.
function(flopwatch_default_hip_architectures result compiler)
  set(wanted gfx90a gfx942 gfx950 gfx1100 gfx1201)
  set(known "")
  set(probe "${CMAKE_BINARY_DIR}/CMakeFiles/flopwatch_probe.hip")
  file(WRITE "${probe}" "#include <hip/hip_runtime.h>\n__global__ void probe(float* x) { *x = expf(*x); }\n")
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_HIP_FLAGS_INIT} ${CMAKE_HIP_FLAGS} $ENV{HIPFLAGS}")
  foreach(architecture IN LISTS wanted)
    execute_process(COMMAND "${compiler}" ${flags} --offload-arch=${architecture} --cuda-device-only -x hip -c "${probe}"
                            -o "${probe}.o" RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE complaint)
    if(status EQUAL 0)
      list(APPEND known ${architecture})
    endif()
  endforeach()
  list(REMOVE_ITEM wanted ${known})
  list(JOIN wanted ", " lacking)
  if(NOT known)
    flopwatch_stop_without_hip("${compiler} compiles for none of ${lacking}:\n${complaint}")
  elseif(lacking)
    message(NOTICE "flopwatch: this build has no code for ${lacking}, which need a newer Clang or ROCm")
  endif()
  set(${result} "${known}" PARENT_SCOPE)
endfunction()

function(flopwatch_choose_hip_architectures compiler)
  file(REAL_PATH "${compiler}" folder)
  cmake_path(GET folder PARENT_PATH folder)
  find_program(flopwatch_lister NAMES amdgpu-arch rocm_agent_enumerator NO_CACHE
               HINTS "${folder}" "${flopwatch_rocm}/bin")
  set(devices "")
  if(flopwatch_lister)
    execute_process(COMMAND "${flopwatch_lister}" OUTPUT_VARIABLE devices ERROR_QUIET)
  endif()
  string(REGEX MATCHALL "gfx[1-9][0-9a-f]+" architectures "${devices}")
  list(REMOVE_DUPLICATES architectures)
  if(NOT architectures)
    flopwatch_default_hip_architectures(architectures "${compiler}")
  endif()
  set(CMAKE_HIP_ARCHITECTURES "${architectures}" CACHE STRING "HIP architectures")
endfunction()

block(PROPAGATE CMAKE_HIP_COMPILER CMAKE_HIP_COMPILER_ROCM_ROOT CMAKE_HIP_FLAGS_INIT)
  flopwatch_find_rocm()
  flopwatch_find_hip_compiler(compiler)
  if(NOT flopwatch_rocm)
    flopwatch_stop_without_hip("HIP's headers were not found")
  elseif(NOT compiler)
    flopwatch_stop_without_hip("no Clang was found")
  endif()
  if(NOT CMAKE_HIP_COMPILER)
    set(CMAKE_HIP_COMPILER "${compiler}")
  endif()

  set(CMAKE_HIP_COMPILER_ROCM_ROOT "${flopwatch_rocm}")
  if(NOT EXISTS "${flopwatch_rocm}/lib/cmake/hip-lang/hip-lang-config.cmake")
    # A distribution's layout. Clang must be told where things are, and CMake insists on a package at that path.
    flopwatch_hip_layout_flags(flags "${compiler}")
    string(APPEND CMAKE_HIP_FLAGS_INIT " ${flags}")
    set(CMAKE_HIP_COMPILER_ROCM_ROOT "${CMAKE_BINARY_DIR}/hip_language")
    file(CONFIGURE OUTPUT "${CMAKE_HIP_COMPILER_ROCM_ROOT}/lib/cmake/hip-lang/hip-lang-config.cmake" CONTENT [[
if(NOT TARGET hip-lang::device)
  add_library(hip-lang::device INTERFACE IMPORTED)
  target_link_libraries(hip-lang::device INTERFACE amdhip64)
endif()
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
]])
  endif()
  if(NOT DEFINED CMAKE_HIP_ARCHITECTURES)
    flopwatch_choose_hip_architectures("${compiler}")
  endif()
endblock()

enable_language(HIP)
message(STATUS "flopwatch: HIP architectures ${CMAKE_HIP_ARCHITECTURES}")
