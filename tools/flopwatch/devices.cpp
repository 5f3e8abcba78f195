// The backends of this build. No other file of the command depends on which those are.

#include "devices.hpp"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends.hpp"
#include "flopwatch/backends/reference.hpp"
#include "flopwatch/system/process.hpp"

namespace flopwatch::command {
namespace {

constexpr bool have_onednn = FLOPWATCH_HAVE_ONEDNN != 0;
constexpr bool have_cuda = FLOPWATCH_HAVE_CUDA != 0;
constexpr bool have_hip = FLOPWATCH_HAVE_HIP != 0;

/// A build for a GPU never turns to the CPU unasked, whose figures could be taken for the GPU's.
constexpr std::string_view usual_backend() {
  if constexpr (have_cuda) return "cuda";
  if constexpr (have_hip) return "hip";
  return have_onednn ? "onednn" : "reference";
}

std::string backend_name(const Request& request) {
  const std::string& kind = request.device_kind;
  if (request.backend.empty() && kind == "cpu") return have_onednn ? "onednn" : "reference";
  std::string name(request.backend.empty() ? usual_backend() : request.backend);
  if (kind.empty() || (kind == "gpu") == (name == "cuda" || name == "hip")) return name;
  if (!request.backend.empty())
    detail::bad_input("--device is ", kind, ", and --backend ", detail::printable(name),
                      " is none; give one of them");
  detail::cannot_run("this build has no GPU backend; build with `cmake --workflow --preset cuda`, or hip");
}

AnyBackend make_gpu(const std::string& name, const Request& request, Ranks& ranks) {
  if (!request.threads.empty()) detail::bad_input("--threads is for a CPU; leave it out with ", name);
  [[maybe_unused]] const GpuFlags flags{static_cast<int>(request.device), !request.no_graphs,
                                        !request.no_vendor, request.vendor_only, &ranks};
  if constexpr (have_cuda) {
    if (name == "cuda") return make_cuda(flags);
  }
  if constexpr (have_hip) {
    if (name == "hip") return make_hip(flags);
  }
  detail::cannot_run("this build has no ", name, " backend; build with `cmake --workflow --preset ", name,
                     '`');
}

AnyBackend make_device(const Request& request, std::optional<int> threads, Ranks& ranks) {
  const std::string name = backend_name(request);
  if (request.device < 0) detail::bad_input("--device is ", request.device, "; devices count from 0");
  if (request.device > 1'000'000) detail::cannot_run("there is no device ", request.device);
  if (name == "cuda" || name == "hip") return make_gpu(name, request, ranks);
  if (name != "onednn" && name != "reference")
    detail::bad_input("there is no backend ", detail::in_quotes(name),
                      "; use onednn, cuda, hip or reference");
  if (request.no_vendor) detail::bad_input("--no-vendor is for a GPU; on a CPU, use --kernel flopwatch");
  if (request.device > 0)
    detail::cannot_run("there is no device ", request.device, "; the ", name, " backend has only device 0");
  if (name == "reference") {
    if (threads.value_or(1) != 1)
      detail::cannot_run("the reference backend runs on one thread; leave --threads out");
    return Reference{};
  }
  if constexpr (have_onednn) {
    if (!threads && !detail::environment_variable("OMP_NUM_THREADS")) threads = ranks.threads();
    return make_onednn(threads, request.vendor_only);
  } else {
    detail::cannot_run("this build has no oneDNN; install oneDNN 3 or micromamba, and build again");
  }
}

}  // namespace

bool chooses_cpu(const Request& request) {
  const std::string name = backend_name(request);
  return name != "cuda" && name != "hip";
}

std::vector<AnyBackend> make_devices(const Request& request, Ranks& ranks) {
  std::vector<AnyBackend> devices;
  for (const Index threads : request.threads) {
    detail::require_between("--threads", static_cast<double>(threads), 1, 1024);
    devices.push_back(make_device(request, static_cast<int>(threads), ranks));
  }
  if (devices.empty()) devices.push_back(make_device(request, std::nullopt, ranks));
  return devices;
}

}  // namespace flopwatch::command
