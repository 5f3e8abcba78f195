#include "flopwatch/probes/known_devices.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/backends/gpu/amd_facts.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::known_devices_test {

DeviceSpec found(std::string_view name) { return find_device(name).value_or(DeviceSpec{}); }

TEST_CASE("a data sheet is in SI units, and what it does not say is absent") {
  const DeviceSpec card = found("RTX 4090");
  CHECK(card.f32_flops_per_second.value_or(0) == Approx(82.58e12));
  CHECK(card.f16_flops_per_second.value_or(0) == Approx(165.2e12));
  CHECK(card.bytes_per_second == 1008e9);
  CHECK(card.memory_bytes == std::int64_t{24} << 30);
  const DeviceSpec chip = found("Apple M1");
  CHECK(chip.bytes_per_second == 68e9);
  CHECK_FALSE((chip.memory_bytes || chip.watts || chip.tf32_flops_per_second));
}

TEST_CASE("each known device has a name of its own, and the rates that a bound needs") {
  for (const DeviceSpec& device : known_devices()) {
    INFO(device.name);
    CHECK(found(device.name).name == device.name);
    CHECK(found(detail::device_key(device.name)).name == device.name);
    CHECK((device.f32_flops_per_second && device.f16_flops_per_second && device.bytes_per_second));
    CHECK(device.architecture.empty() == (detail::architecture_of(device) == nullptr));
  }
}

TEST_CASE("a name matches whatever its case, spacing and maker") {
  for (const char* const name : {"rtx4070ti", "  RTX   4070 TI ", "rtx-4070_ti", "RTX\u00a04070\u00a0Ti",
                                 "NVIDIA GeForce RTX\u2122 4070 Ti"}) {
    INFO(name);
    CHECK(found(name).name == "RTX 4070 Ti");
  }
  CHECK(found("NVIDIA GeForce RTX 4070").name == "RTX 4070");
  CHECK(found("AMD Radeon (TM) VII").name == "Radeon VII");
  CHECK(found("NVIDIA H100 80GB HBM3").name == "H100 SXM");
}

TEST_CASE("a name never matches a device that it only resembles") {
  for (const char* const name : {"", " ", "RTX", "RTX 407", "RTX 4070 Ti SUPER", "RTX 4090 Laptop GPU",
                                 "RTX 4060 Ti", "H100 PCIe", "A100 80GB", "NVIDIA"}) {
    INFO(name);
    CHECK_FALSE(find_device(name));
  }
}

TEST_CASE("a type's peak is its own, that of f32 if higher, or absent") {
  CHECK(detail::peak_for({.f32_flops_per_second = 11e12, .f16_flops_per_second = 2e11}, "f16") == 11e12);
  CHECK(detail::peak_for(found("A100 40GB"), "bf16") == 312e12);
  CHECK(detail::peak_for(found("A100 40GB"), "tf32") == 156e12);
  CHECK_FALSE(detail::peak_for(found("RTX 2080 Ti"), "bf16"));
  CHECK_FALSE(detail::peak_for(found("RTX 2080 Ti"), "tf32"));
  CHECK_FALSE(detail::peak_for(found("RTX 4090"), "f64"));
}

TEST_CASE("each GPU's peaks are those of its processors and clock, with sums in f32") {
  struct Gpu {
    std::string_view name;
    double processors;  ///< SMs or compute units.
    double gigahertz;
    std::vector<double> flops_per_clock;  ///< In f32, tf32, f16 and bf16. 0 for a type that it lacks.
  };
  const std::vector<double> geforce{256, 256, 512, 512};
  const std::vector<Gpu> gpus{{"Radeon RX 570 16GB", 32, 1.244, {128, 0, 128, 0}},
                              {"Radeon Vega FE", 64, 1.6, {128, 0, 128, 0}},
                              {"Radeon VII", 60, 1.75, {128, 0, 256, 0}},
                              {"Radeon RX 6800", 60, 2.105, {128, 0, 256, 0}},
                              {"Instinct MI100", 120, 1.502, {256, 0, 1024, 512}},
                              {"Ryzen Z2 Extreme", 16, 2.7, {256, 0, 512, 512}},
                              {"GTX 1080 Ti", 28, 1.582, {256, 0, 256, 0}},
                              {"RTX 2080 Ti", 68, 1.545, {128, 0, 512, 0}},
                              {"RTX 3080 Ti", 80, 1.665, geforce},
                              {"RTX 3090", 82, 1.695, geforce},
                              {"RTX 4060 Ti 8GB", 34, 2.535, geforce},
                              {"RTX 4070", 46, 2.475, geforce},
                              {"RTX 4070 SUPER", 56, 2.475, geforce},
                              {"RTX 4070 Ti", 60, 2.61, geforce},
                              {"RTX 4080", 76, 2.505, geforce},
                              {"RTX 4090", 128, 2.52, geforce},
                              {"RTX 5090", 170, 2.407, geforce},
                              {"A100 40GB", 108, 1.41, {128, 1024, 2048, 2048}}};
  for (const Gpu& gpu : gpus) {
    auto flops = gpu.flops_per_clock.begin();
    for (const char* const type : {"f32", "tf32", "f16", "bf16"}) {
      INFO(gpu.name << " in " << type);
      CHECK(detail::peak_for(found(gpu.name), type).value_or(0) ==
            Approx(*flops++ * gpu.processors * gpu.gigahertz * 1e9).epsilon(0.002));
    }
  }
}

TEST_CASE("a user's device without a bf16 rate has its architecture's share of the f16 rate") {
  for (const char* const architecture : {"gfx908", "gfx90a", "gfx942", "gfx1100"}) {
    INFO(architecture);
    detail::gpu::Chip chip;
    detail::gpu::set_amd_architecture(chip, architecture, 0);
    const DeviceSpec device{.architecture = architecture,
                            .f16_flops_per_second = chip.flops_per_clock.at("f16")};
    CHECK(detail::peak_for(device, "bf16") == chip.flops_per_clock.at("bf16"));
  }
  CHECK_FALSE(detail::peak_for({.architecture = "gfx908", .f32_flops_per_second = 1e12}, "bf16"));
}

}  // namespace flopwatch::test::known_devices_test
