# What the look-ups of NVIDIA's and AMD's libraries share.

include_guard(GLOBAL)

# Sets <result> to the "nvidia" folders of pip's wheels, for the Python that is on PATH.
function(flopwatch_nvidia_wheels result)
  set(folders "")
  find_program(flopwatch_python NAMES python3 python NAMES_PER_DIR NO_CACHE NO_CMAKE_PATH)
  if(Python3_EXECUTABLE)
    set(flopwatch_python "${Python3_EXECUTABLE}")
  endif()
  if(flopwatch_python)
    execute_process(COMMAND "${flopwatch_python}" -c "import nvidia; print(*nvidia.__path__, sep=';')"
                    OUTPUT_VARIABLE folders OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  set(${result} "${folders}" PARENT_SCOPE)
endfunction()

# flopwatch_import_gpu_library(<target> HEADER <file>... NAMES <library>... PREFIXES <folder>...) defines <target> from
# the first prefix that has them all, so that a header never meets another installation's library.
function(flopwatch_import_gpu_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADER;NAMES;PREFIXES")
  foreach(prefix IN LISTS arg_PREFIXES)
    if(TARGET ${target} OR NOT prefix)
      continue()
    endif()
    foreach(header IN LISTS arg_HEADER)
      unset(flopwatch_gpu_include)
      find_path(flopwatch_gpu_include "${header}" NO_CACHE NO_DEFAULT_PATH
                PATHS "${prefix}/include" "${prefix}/include/${CMAKE_LIBRARY_ARCHITECTURE}")
      if(NOT flopwatch_gpu_include)
        break()
      endif()
    endforeach()
    unset(flopwatch_gpu_library)
    find_library(flopwatch_gpu_library NAMES ${arg_NAMES} NO_CACHE NO_DEFAULT_PATH PATHS "${prefix}"
                 PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE} lib64 lib lib/x64)
    if(flopwatch_gpu_include AND flopwatch_gpu_library)
      # Linking by path also puts the folder in the rpath.
      add_library(${target} UNKNOWN IMPORTED GLOBAL)
      set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${flopwatch_gpu_library}")
      target_include_directories(${target} INTERFACE "${flopwatch_gpu_include}")
      message(STATUS "flopwatch: using ${flopwatch_gpu_library}")
    endif()
  endforeach()
endfunction()

# flopwatch_optional_gpu_library(<Name> <arguments as above>...) defines flopwatch::<name>_library as the option
# FLOPWATCH_<NAME> says. <NAME>_ROOT is searched first, and CMake's usual prefixes last.
function(flopwatch_optional_gpu_library name)
  string(TOUPPER ${name} upper)
  string(TOLOWER flopwatch::${name}_library target)
  if(NOT FLOPWATCH_${upper})
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADER;NAMES;PREFIXES")
  cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST from_environment)
  flopwatch_import_gpu_library(${target} HEADER ${arg_HEADER} NAMES ${arg_NAMES}
    PREFIXES ${${upper}_ROOT} $ENV{${upper}_ROOT} ${arg_PREFIXES} ${CMAKE_PREFIX_PATH} ${from_environment}
             $ENV{CONDA_PREFIX} ${CMAKE_SYSTEM_PREFIX_PATH})
  if(TARGET ${target})
    target_compile_definitions(${target} INTERFACE FLOPWATCH_WITH_${upper})
  elseif(FLOPWATCH_${upper} STREQUAL "AUTO")
    message(STATUS "flopwatch: no ${name}, so flopwatch does without it; set ${upper}_ROOT to use one")
  else()
    list(JOIN arg_HEADER ", include/" headers)
    message(FATAL_ERROR " FLOPWATCH_${upper} is ON, but ${name} was not found. Set ${upper}_ROOT to the folder that has\n"
                        " include/${headers} and the library, or FLOPWATCH_${upper} to AUTO.")
  endif()
endfunction()
