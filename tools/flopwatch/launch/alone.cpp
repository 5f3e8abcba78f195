// A build without MPI.

#include <atomic>
#include <functional>

#include "../launch.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/system/process.hpp"

namespace flopwatch::command {

int launch(const std::function<int(const Join& join, const std::atomic<bool>& stop)>& work) {
  // Each copy would take the whole machine for its own, and its figures could pass for those of all.
  const auto join = [](const Request& request) {
    const bool one_of_several = detail::environment_variable("OMPI_COMM_WORLD_SIZE").value_or("1") != "1" ||
                                detail::environment_variable("PMI_SIZE").value_or("1") != "1";
    if (request.verb == "collective" || (one_of_several && runs_on_ranks(request)))
      detail::cannot_run("this build has no MPI; build with `cmake --workflow --preset mpi`");
  };
  return detail::guarded_main("flopwatch", [&](const std::atomic<bool>& stop) { return work(join, stop); });
}

}  // namespace flopwatch::command
