# The target header_checks, built only on request: measure.hpp and energy.hpp compile as C++17 with no dependency, and
# two copies of a file that includes everything link together. .ci/check-headers takes its list of headers from it.

block()
  set(folder "${PROJECT_BINARY_DIR}/header_checks")
  flopwatch_glob(headers GLOB_RECURSE include/*.hpp)
  list(TRANSFORM headers REPLACE "^include/" "")

  set(everything "")
  foreach(header IN LISTS headers)
    string(APPEND everything "#include <${header}>\n")
  endforeach()

  file(CONFIGURE OUTPUT "${folder}/cxx17.cpp" CONTENT "#include <flopwatch/measure.hpp>\n#include <flopwatch/energy.hpp>\n")
  add_library(headers_cxx17 OBJECT EXCLUDE_FROM_ALL "${folder}/cxx17.cpp")
  target_link_libraries(headers_cxx17 PRIVATE flopwatch::flopwatch)
  set_target_properties(headers_cxx17 PROPERTIES CXX_STANDARD 17)

  file(CONFIGURE OUTPUT "${folder}/everything.cpp" CONTENT "${everything}")
  add_library(headers_everything OBJECT EXCLUDE_FROM_ALL "${folder}/everything.cpp")
  target_link_libraries(headers_everything PUBLIC flopwatch_headers flopwatch::catch2 $<TARGET_NAME_IF_EXISTS:flopwatch::mpi>)

  # The object goes to the linker twice, so a definition that lacks `inline` is refused.
  file(CONFIGURE OUTPUT "${folder}/main.cpp" CONTENT "int main() {}\n")
  add_executable(headers_linked EXCLUDE_FROM_ALL "${folder}/main.cpp")
  target_link_libraries(headers_linked PRIVATE headers_everything)
  target_link_options(headers_linked PRIVATE $<TARGET_OBJECTS:headers_everything>)

  add_custom_target(header_checks)
  add_dependencies(header_checks headers_cxx17 headers_linked)
endblock()
