# Looks dependencies up. Nothing here installs anything, and nothing here fails.

include(${CMAKE_CURRENT_LIST_DIR}/FindOnednn.cmake)

# flopwatch_find_package(<name> <target> <version>...) tries the least version of each major series in turn,
# because these packages' version files accept no range that spans two series.
function(flopwatch_find_package name target)
  set(given_dir "${${name}_DIR}")
  foreach(version IN LISTS ARGN)
    if(TARGET ${target})
      break()
    endif()
    if(given_dir)  # A look-up that fails forgets it.
      set(${name}_DIR "${given_dir}" CACHE PATH "The folder of ${name}'s CMake package" FORCE)
    endif()
    find_package(${name} ${version} CONFIG QUIET)
  endforeach()
endfunction()

# CMake defines MPI::MPI_CXX even where there is no MPI, so a target of our own tells whether there is.
function(flopwatch_find_mpi)
  if(NOT (MPI_CXX_FOUND AND TARGET MPI::MPI_CXX))
    set(MPI_CXX_SKIP_MPICXX ON)  # Only its C interface is used.
    find_package(MPI 3 QUIET COMPONENTS CXX)
  endif()
  if(MPI_CXX_FOUND)
    add_library(flopwatch::mpi_library INTERFACE IMPORTED)
    target_link_libraries(flopwatch::mpi_library INTERFACE MPI::MPI_CXX)
  endif()
endfunction()

# The CMake package of RapidJSON 1.1.0 defines no target, so its header is looked for.
function(flopwatch_find_rapidjson)
  find_path(flopwatch_rapidjson_dir rapidjson/encodedstream.h NO_CACHE)
  if(flopwatch_rapidjson_dir)
    add_library(flopwatch::rapidjson INTERFACE IMPORTED)
    target_include_directories(flopwatch::rapidjson INTERFACE "${flopwatch_rapidjson_dir}")
  endif()
endfunction()

# Defines the imported target of each dependency that is found, and sets flopwatch_missing to the names of the
# others. If oneDNN is among them, flopwatch_onednn_skipped says why any that is installed will not do.
# Where flopwatch_wanted is set, it looks only for those named there, and for RapidJSON.
function(flopwatch_find_dependencies)
  set(lookup_Eigen Eigen3 Eigen3::Eigen 5 3.4)
  set(lookup_nlohmann_json nlohmann_json nlohmann_json::nlohmann_json 3.10)
  set(lookup_CLI11 CLI11 CLI11::CLI11 2.1)
  set(lookup_Catch2 Catch2 Catch2::Catch2 3 2.13)
  foreach(name IN ITEMS Eigen nlohmann_json CLI11 Catch2)
    if(NOT DEFINED flopwatch_wanted OR name IN_LIST flopwatch_wanted)
      flopwatch_find_package(${lookup_${name}})
    endif()
  endforeach()
  if(NOT TARGET flopwatch::rapidjson)
    flopwatch_find_rapidjson()
  endif()
  set(skipped "")
  if(FLOPWATCH_ONEDNN AND NOT TARGET flopwatch::dnnl)
    flopwatch_find_onednn(skipped)
  endif()
  if(FLOPWATCH_MPI AND NOT TARGET flopwatch::mpi_library)
    flopwatch_find_mpi()
  endif()

  set(names Eigen nlohmann_json RapidJSON CLI11 Catch2 oneDNN MPI)
  set(targets Eigen3::Eigen nlohmann_json::nlohmann_json flopwatch::rapidjson CLI11::CLI11 Catch2::Catch2
              flopwatch::dnnl flopwatch::mpi_library)
  set(missing "")
  foreach(name target IN ZIP_LISTS names targets)
    if(NOT TARGET ${target})
      list(APPEND missing ${name})
    endif()
  endforeach()
  set(flopwatch_missing "${missing}" PARENT_SCOPE)
  set(flopwatch_onednn_skipped "${skipped}" PARENT_SCOPE)
endfunction()
