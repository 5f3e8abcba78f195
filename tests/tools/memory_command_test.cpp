// The memory that the command states, against what its process really holds.

#include <algorithm>
#include <filesystem>
#include <string>

#include "flopwatch/system/pages.hpp"
#include "tools/command.hpp"

namespace flopwatch::test::memory_command_test {

using namespace command;

constexpr const char* tiny_llama = R"({"model_type": "llama", "num_hidden_layers": 1, "hidden_size": 32,
  "intermediate_size": 48, "num_attention_heads": 2, "vocab_size": 40})";

/// Runs a script in which "$0" is the command.
Ending run_script(const std::string& script, const Scratch& folder) {
  return run("-c " + shell_word(script) + ' ' + shell_word(FLOPWATCH_COMMAND), folder, "sh");
}

bool can_measure() {
  return std::filesystem::exists("/proc/self/status") && !detail::under_address_sanitizer();
}

TEST_CASE("a process holds no more than its result says, within 10% and 300 MB") {
  if (!can_measure()) FLOPWATCH_SKIP("needs Linux, and no sanitizer");
  const std::string arguments = GENERATE(
      "generate llama.json --random-weights --prompt-tokens 4 --output-tokens 2 --runs 1",
      "matmul 1x1x3000000 --max-time 0.01", "matmul 8x8x8 --cache cold --max-time 0.01",
      "conv mb1ic1ih1iw4000000oc1kh1kw3 --max-time 0.01",
      "conv mb1ic1ih1iw2000000oc1kh1kw3 --pass backward-weights --max-time 0.01",
      "op 'softmax rows=1 width=10000000' --max-time 0.01", "replay ops.txt --max-time 0.01",
      "train mlp --widths 8 --batch 2 --steps 1 --warmup 0", "infer mlp --widths 8 --steps 1 --warmup 0");
  const Scratch folder;
  folder.write("llama.json", tiny_llama);
  folder.write("ops.txt", "conv mb1ic1ih400oc1kh400\n");
  // What `wait` reports would include the peak of this process, so the shell reads the command's own.
  const Ending ending =
      run_script("\"$0\" " + arguments + " --no-energy --json result.json & " +
                     "while grep VmHWM /proc/$!/status >> peaks; do sleep 0.01; done; wait $!",
                 folder);
  INFO(arguments << '\n' << ending.err);
  REQUIRE(ending.status == 0);
  const std::string peaks = folder.read("peaks");
  const double held = 1024 * std::stod(peaks.substr(peaks.rfind(':') + 1));
  const Json result = Json::parse(folder.read("result.json")).at("results").at(0);
  const auto stated = result.at("peak_memory_bytes").get<double>();
  // The probes do not run beside the check, whose memory is most of the allowance.
  CHECK(held <= (1.1 * stated) + std::max(300e6, 100e6 + result.value("probe_memory_bytes", 0.0)));
  CHECK(held >= (0.9 * stated) - 300e6);
}

TEST_CASE("under a limit on the address space, the batch that a refusal names does run") {
  if (!can_measure()) FLOPWATCH_SKIP("needs Linux, and no sanitizer");
  const Scratch folder;
  folder.write("llama.json", tiny_llama);
  const auto generate = [&](const std::string& kibibytes, const std::string& batch) {
    return run_script(
        "ulimit -v " + kibibytes + "; exec \"$0\" generate llama.json --random-weights --prompt-tokens 1 " +
            "--output-tokens 64 --runs 1 --threads 1 --no-roofline --no-energy --batch " + batch,
        folder);
  };
  // The libraries' own size differs from build to build, so a first refusal tells what they leave.
  const std::string first = generate("1000000", "65000").err;
  REQUIRE_THAT(first, ContainsSubstring(" MB are free"));
  const long taken = 1000000 - (std::stol(first.substr(first.find("); ") + 3)) * 1000000 / 1024);
  const std::string limit = std::to_string(taken + 200000);
  const std::string refusal = generate(limit, "65000").err;
  REQUIRE_THAT(refusal, EndsWith(" fits.\n") && ContainsSubstring("Batch "));
  const Ending named =
      generate(limit, std::to_string(std::stol(refusal.substr(refusal.rfind("Batch ") + 6))));
  INFO(refusal << named.err);
  CHECK(named.status == 0);
}

}  // namespace flopwatch::test::memory_command_test
