# flopwatch::compiled, a static library of all that is not the user's template. It has the parts whose dependencies were
# found, and is built only if something links it. A program takes from it only the parts that it calls.

function(flopwatch_add_compiled_library)
  if(NOT TARGET flopwatch::energy)
    return()
  endif()
  if(NOT TARGET flopwatch::compiled)  # A later find_package may add parts to it.
    add_library(flopwatch_compiled STATIC EXCLUDE_FROM_ALL)
    add_library(flopwatch::compiled ALIAS flopwatch_compiled)
    target_link_libraries(flopwatch_compiled PUBLIC flopwatch::energy)
    target_compile_definitions(flopwatch_compiled PUBLIC FLOPWATCH_COMPILED)
    target_compile_features(flopwatch_compiled PUBLIC cxx_std_20)
    set_target_properties(flopwatch_compiled PROPERTIES UNITY_BUILD OFF)
  endif()

  flopwatch_compile_part(flopwatch_compiled "" models.cpp check.cpp host.cpp ops.cpp)
  flopwatch_compile_part(flopwatch_compiled flopwatch::onednn onednn.cpp)
  flopwatch_compile_part(flopwatch_compiled flopwatch::reference reference.cpp)
  flopwatch_compile_part(flopwatch_compiled flopwatch::io io.cpp)
  flopwatch_compile_part(flopwatch_compiled flopwatch::rapidjson replay.cpp)
  flopwatch_compile_part(flopwatch_compiled flopwatch::runner runner.cpp)

  # The kernels of a GPU are a library of their own, so that its toolkit does not change the flags of the rest.
  foreach(source IN ITEMS cuda.cu hip.hip)
    cmake_path(GET source STEM vendor)
    string(TOUPPER ${vendor} language)
    set(kernels flopwatch_compiled_${vendor})
    if(TARGET ${kernels} OR NOT TARGET flopwatch::${vendor} OR NOT CMAKE_${language}_COMPILER_LOADED)
      continue()
    endif()
    add_library(${kernels} STATIC EXCLUDE_FROM_ALL)
    target_link_libraries(${kernels} PRIVATE flopwatch_compiled)
    flopwatch_compile_part(${kernels} flopwatch::${vendor} ${source})
    if(NOT flopwatch_builds_itself)  # Of flopwatch's own programs, only those that use a GPU link them.
      # The two need each other, which CMake allows for static libraries.
      target_link_libraries(flopwatch_compiled INTERFACE $<LINK_ONLY:${kernels}>)
    endif()
  endforeach()
endfunction()

# flopwatch_compile_part(<library> <dependency> <source>...) adds the sources if the dependency is "" or was found.
function(flopwatch_compile_part library dependency)
  if(dependency AND NOT TARGET "${dependency}")
    return()
  endif()
  list(TRANSFORM ARGN PREPEND "${flopwatch_source_dir}/")
  target_sources(${library} PRIVATE ${ARGN})
  target_link_libraries(${library} PRIVATE ${dependency})
  if(flopwatch_builds_itself)
    return()
  endif()
  # A user may link it into a shared library.
  set_target_properties(${library} PROPERTIES POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)
  # A slow kernel is a wrong figure, so they are optimised in a user's debug build too.
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${library} PRIVATE $<$<NOT:$<CONFIG:Release,RelWithDebInfo>>:-O2>)
  endif()
endfunction()

flopwatch_add_compiled_library()
