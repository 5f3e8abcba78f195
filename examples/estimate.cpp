// Which device should run this model? Nothing runs: each rate is an upper bound.

#include <exception>
#include <flopwatch/estimate.hpp>
#include <iostream>
#include <vector>

namespace fw = flopwatch;

int main() try {
  std::vector<fw::DeviceSpec> devices = fw::known_devices();
  devices.push_back({.name = "Next year's card",
                     .f16_flops_per_second = 400e12,
                     .bytes_per_second = 1800e9,
                     .memory_bytes = 32'000'000'000});
  std::vector<fw::Result> bounds =
      fw::estimate(devices, fw::models::llama2_7b(), fw::DType::f16,
                   {.batch = 8, .prompt_tokens = 2048, .output_tokens = 512, .quantize = fw::Quantize::int4});
  fw::sort_estimates(bounds);
  std::cout << fw::results_table(bounds);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
