#include <optional>
#include <string>
#include <vector>

#include "../../tools/flopwatch/backends.hpp"
#include "flopwatch/system/all.hpp"
#include "support/backends.hpp"

#if defined(__linux__)
#include "emulator/backend.hpp"
#endif

namespace flopwatch::test {

bool hardware_only() { return detail::environment_variable("FLOPWATCH_TEST_BACKEND").has_value(); }

std::vector<AnyBackend> hardware_backends() {
  const std::optional<std::string> only = detail::environment_variable("FLOPWATCH_TEST_BACKEND");
  std::vector<AnyBackend> all;
  [[maybe_unused]] const auto add = [&](const std::string& name,
                                        AnyBackend (*make)(const flopwatch::command::GpuFlags&)) {
    try {
      if (only.value_or(name) == name) all.push_back(make({}));
    } catch (const Error& error) {
      if (only || error.kind() != ErrorKind::cannot_run) throw;
    }
  };
#if FLOPWATCH_HAVE_CUDA
  add("cuda", flopwatch::command::make_cuda);
#endif
#if FLOPWATCH_HAVE_HIP
  add("hip", flopwatch::command::make_hip);
#endif
#if defined(__linux__)
  if (only == "emulator") all.emplace_back(emulator::make_gpu(0));
#endif
  if (only && all.empty()) detail::cannot_run("this build has no backend ", detail::in_quotes(*only));
  return all;
}

}  // namespace flopwatch::test
