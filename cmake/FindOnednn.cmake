# Finds a oneDNN that flopwatch can use. It reads the headers and leaves oneDNN's own CMake package alone, since
# merely loading that stops with an error where its TBB or OpenCL is not installed.

# A find_path validator. flopwatch sets oneDNN's thread count through OpenMP and runs its own OpenMP kernels
# between oneDNN's, so a second pool of threads would ignore that count and fight ours for the cores.
function(flopwatch_onednn_is_usable result include_dir)
  cmake_path(APPEND include_dir oneapi dnnl OUTPUT_VARIABLE folder)
  file(STRINGS "${folder}/dnnl_version.h" lines REGEX "^#define DNNL_VERSION_M(AJ|IN)OR ")
  string(REGEX MATCHALL "[0-9]+" version "${lines}")
  list(JOIN version . version)
  file(STRINGS "${folder}/dnnl_config.h" line REGEX "^#define DNNL_CPU_RUNTIME ")
  string(REGEX REPLACE ".*DNNL_RUNTIME_" "" runtime "${line}")

  if(NOT version MATCHES "^3\\.")
    set(reason "version 3 is needed")
  elseif(NOT runtime MATCHES "^(OMP|SEQ)$")
    set(reason "its CPU runtime is ${runtime}, and only OMP or SEQ can share threads with flopwatch's kernels")
  else()
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY flopwatch_skipped "oneDNN ${version} in ${folder}: ${reason}")
  set(${result} FALSE PARENT_SCOPE)
endfunction()

function(flopwatch_import_onednn include_dir library)
  add_library(flopwatch::dnnl UNKNOWN IMPORTED)
  set_target_properties(flopwatch::dnnl PROPERTIES IMPORTED_LOCATION "${library}")
  target_include_directories(flopwatch::dnnl INTERFACE "${include_dir}")
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # OpenMP::OpenMP_CXX names the compiler's libgomp by its path, and CMake then warns that a newer one beside
    # oneDNN hides it. By name, the newer one is taken, which is the one that oneDNN needs.
    target_compile_options(flopwatch::dnnl INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-fopenmp>")
    target_link_libraries(flopwatch::dnnl INTERFACE ${OpenMP_CXX_LIB_NAMES} ${CMAKE_DL_LIBS})
  else()
    target_link_libraries(flopwatch::dnnl INTERFACE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
  endif()
endfunction()

# Defines flopwatch::dnnl, or sets <skipped> to a list of sentences, one for each oneDNN that will not do.
function(flopwatch_find_onednn skipped)
  set_property(GLOBAL PROPERTY flopwatch_skipped "")
  find_path(flopwatch_dnnl_include oneapi/dnnl/dnnl_version.h NO_CACHE VALIDATOR flopwatch_onednn_is_usable
            HINTS ${dnnl_ROOT} ENV DNNLROOT ENV CONDA_PREFIX PATH_SUFFIXES include)
  get_property(reasons GLOBAL PROPERTY flopwatch_skipped)
  list(REMOVE_DUPLICATES reasons)

  if(flopwatch_dnnl_include)
    get_filename_component(prefix "${flopwatch_dnnl_include}/.." ABSOLUTE)
    find_library(flopwatch_dnnl_library dnnl NO_CACHE NO_DEFAULT_PATH PATHS "${prefix}"
                 PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib)
    find_package(OpenMP QUIET COMPONENTS CXX)
    if(NOT flopwatch_dnnl_library)
      list(APPEND reasons "oneDNN in ${prefix}: it has headers but no library")
    elseif(NOT TARGET OpenMP::OpenMP_CXX)
      list(APPEND reasons "oneDNN in ${prefix}: the compiler has no OpenMP (for Clang, install libomp-dev)")
    else()
      flopwatch_import_onednn("${flopwatch_dnnl_include}" "${flopwatch_dnnl_library}")
      message(STATUS "flopwatch: using ${flopwatch_dnnl_library}")
    endif()
  endif()
  # A top-level build that finds none looks again after each installation, and gives the reasons at the end.
  if(TARGET flopwatch::dnnl OR NOT PROJECT_IS_TOP_LEVEL OR flopwatch_is_installed)
    foreach(reason IN LISTS reasons)
      message(STATUS "flopwatch: skipped ${reason}")
    endforeach()
  endif()
  set(${skipped} "${reasons}" PARENT_SCOPE)
endfunction()
