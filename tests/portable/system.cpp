// What touches the operating system: files, and the probes that only Linux has.

#include <flopwatch/energy.hpp>
#include <flopwatch/io/safetensors.hpp>
#include <flopwatch/results.hpp>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::portable::system {

TEST_CASE("a file is replaced, and keeps the bytes that text mode would change") {
  const Scratch folder;
  folder.write("weights", "older content");
  const std::vector<float> values{0x1.141414p-107F, 0x1.34141ap-75F};  // 0a 0a 0a 0a, and 0d 0a 1a 1a.
  write_safetensors(folder / "weights", {{"w", HostTensor({2}, values)}});
  CHECK_THAT(folder.read("weights"), EndsWith("\n\n\n\n\r\n\x1a\x1a"));
  const NamedTensors tensors = read_safetensors(folder / "weights");
  const auto read = tensors.at("w").elements<float>();
  CHECK(std::vector<float>(read.begin(), read.end()) == values);
}

#if defined(_WIN32)

TEST_CASE("a name that Windows does not allow is refused as such") {
  const Scratch folder;
  CHECK_THROWS_WITH(write_safetensors(folder / "run-12:30", {}), ContainsSubstring("on Windows"));
}

// Wine shows Linux's /proc and /sys, so these fail there if a probe goes past the seam.
TEST_CASE("Linux's probes are unavailable on Windows") {
  const Machine machine = probe_machine();
  CHECK(machine.os == "Windows");
  CHECK_FALSE(machine.cpu.empty());
  CHECK(machine.instruction_sets.empty());
  CHECK_THAT(results_json(machine, {}), ContainsSubstring("\"memory_bytes\": null"));
  CHECK_THAT(find_sensor().reason(), ContainsSubstring("unavailable"));
  CHECK_THROWS_WITH(command_sensor("echo 5"), ContainsSubstring("unavailable"));
}

#endif

}  // namespace flopwatch::test::portable::system
