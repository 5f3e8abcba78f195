// Each source of power readings, on fake trees, a stand-in library and small commands.

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/probes/energy/gauge.hpp"
#include "flopwatch/probes/energy/gpu_sensors.hpp"
#include "flopwatch/probes/energy/power_command.hpp"
#include "flopwatch/probes/energy/rapl.hpp"
#include "flopwatch/probes/energy/sensors.hpp"
#include "flopwatch/system/shell.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::sensors_test {

using detail::concat;
using detail::SensorSpec;

constexpr std::int64_t range = 262'143'328'850;

struct Tree {
  Scratch root;

  void set(const std::string& file, std::int64_t value) const { root.write(file, concat(value, '\n')); }
  void add_zone(const std::string& zone, const std::string& name, std::int64_t microjoules = 1000) const {
    root.write("class/powercap/" + zone + "/name", name + '\n');
    set("class/powercap/" + zone + "/max_energy_range_uj", range);
    count(zone, microjoules);
  }
  void count(const std::string& zone, std::int64_t microjoules) const {
    set("class/powercap/" + zone + "/energy_uj", microjoules % range);
  }
  [[nodiscard]] detail::Sysfs sysfs() const { return detail::Sysfs(root.path().string()); }
  [[nodiscard]] SensorSpec rapl(const std::vector<int>& cpus = {0, 1}) const {
    return detail::Rapl(sysfs(), cpus).spec();
  }
};

std::string read_failure(const SensorSpec& spec) {
  return refusal([&] { spec.read(false); }, ErrorKind::cannot_run);
}

TEST_CASE("RAPL counts a package and its memory once, across a wrap") {
  const Tree tree;
  const std::vector<std::pair<std::string, std::string>> zones{
      {"intel-rapl:0", "package-0"}, {"intel-rapl:0:0", "core"},
      {"intel-rapl:0:1", "dram"},    {"intel-rapl:0/intel-rapl:0:1", "dram"},
      {"intel-rapl:1", "psys"},      {"intel-rapl-mmio:0", "package-0"}};
  for (const auto& [zone, name] : zones) tree.add_zone(zone, name);
  tree.set("class/powercap/intel-rapl:0/constraint_0_power_limit_uw", 125'000'000);
  tree.set("devices/system/cpu/cpu0/cpufreq/scaling_cur_freq", 800'000);
  tree.set("devices/system/cpu/cpu1/cpufreq/scaling_cur_freq", 4'200'000);
  tree.root.write("class/hwmon/hwmon0/name", "nvme\n");
  tree.set("class/hwmon/hwmon0/temp1_input", 90'000);
  tree.root.write("class/hwmon/hwmon1/name", "coretemp\n");
  tree.set("class/hwmon/hwmon1/temp1_input", 72'000);

  const SensorSpec spec = tree.rapl();
  REQUIRE(spec.reason.empty());
  CHECK(spec.options.scope == "package-0, dram");
  detail::PowerTrace trace;
  for (std::int64_t tick = 0; tick <= 20; ++tick) {
    for (const auto& [zone, name] : zones)
      tree.count(zone, range - 40'000'000 + (tick * (name == "dram" ? 500'000 : 6'500'000)));
    trace.add(0.1 * static_cast<double>(tick), spec.read(true));
  }
  const Energy energy = trace.power();
  CHECK(energy.watts == Approx(70));
  CHECK(energy.power_cap_watts.value_or(0) == Approx(125));
  CHECK(energy.clock_hertz == 4.2e9);
  CHECK(energy.celsius.value_or(0) == Approx(72));

  tree.set("class/powercap/intel-rapl:0/enabled", 0);
  CHECK(!spec.read(true).power_cap_watts);
}

TEST_CASE("RAPL takes the packages that the process may run on") {
  const Tree tree;
  tree.add_zone("intel-rapl:0", "package-0");
  tree.add_zone("intel-rapl:0:0", "dram", 0);
  tree.add_zone("intel-rapl:1", "package-1");
  tree.add_zone("intel-rapl:1:0", "dram");
  CHECK(tree.rapl({1}).options.scope == "package-0, package-1, dram");
  for (const int cpu : {0, 1})
    tree.set(concat("devices/system/cpu/cpu", cpu, "/topology/physical_package_id"), cpu);
  CHECK(tree.rapl({0}).options.scope == "package-0");
  CHECK(tree.rapl({1}).options.scope == "package-1, dram");
}

TEST_CASE("RAPL counts a package's dies once on AMD and Hygon, and adds them up on Intel") {
  const std::string vendor = GENERATE("0002", "0009", "0000");
  const bool intel = vendor == "0000";
  const Tree tree;
  tree.root.write("devices/system/cpu/modalias",
                  "cpu:type:x86,ven" + vendor + "fam0019mod0011:feature:,0000,0002\n");
  const auto zone = [](int number) { return concat("intel-rapl:", number); };
  for (int i = 0; i < 16; ++i) tree.add_zone(zone(i), concat("package-", i / 8, "-die-", i % 8));
  const auto watts = [&](const SensorSpec& spec) {
    detail::PowerTrace trace;
    for (std::int64_t tick = 0; tick <= 5; ++tick) {
      for (int i = 0; i < 16; ++i) tree.count(zone(i), tick * (i < 8 ? 10'000'000 : 3'000'000));
      trace.add(0.1 * static_cast<double>(tick), spec.read(false));
    }
    return trace.power().watts;
  };
  CHECK(watts(tree.rapl()) == Approx(intel ? 8 * 130 : 130));
  tree.set("devices/system/cpu/cpu0/topology/physical_package_id", 0);
  CHECK(watts(tree.rapl({0})) == Approx(intel ? 800 : 100));
  CHECK_THAT(tree.rapl({0}).options.scope, StartsWith("package-0"));
  CHECK((tree.rapl({0}).options.scope == "package-0") == !intel);
}

TEST_CASE("RAPL says why it cannot be read, and names no path of the user's") {
  const Tree tree;
  CHECK_THAT(tree.rapl().reason, ContainsSubstring("no RAPL package in $FLOPWATCH_SYSFS/class/powercap"));
  tree.add_zone("intel-rapl:0", "package-0");
  const SensorSpec spec = tree.rapl();
  const std::string file = "class/powercap/intel-rapl:0/energy_uj";
  if (::geteuid() != 0) {  // Root reads any file.
    std::filesystem::permissions(tree.root / file, std::filesystem::perms::owner_write);
    CHECK_THAT(tree.rapl().reason, ContainsSubstring("only root") && ContainsSubstring("chmod"));
    std::filesystem::permissions(tree.root / file, std::filesystem::perms::owner_all);
  }
  tree.root.write(file, "n/a\n");
  CHECK(read_failure(spec) == "$FLOPWATCH_SYSFS/" + file + " holds no number");
  std::filesystem::remove(tree.root / file);
  CHECK_THAT(read_failure(spec), StartsWith("$FLOPWATCH_SYSFS/" + file + " cannot be read"));
  CHECK_THAT(tree.rapl().reason, ContainsSubstring("cannot be read"));
}

TEST_CASE("an AMD GPU's power is read under its own PCI address") {
  const Tree tree;
  const std::string own = "bus/pci/devices/0000:0a:00.0/hwmon/hwmon5/";
  tree.set("bus/pci/devices/0000:03:00.0/hwmon/hwmon1/power1_average", 9'000'000);
  tree.set(own + "power1_input", 260'000'000);
  tree.set(own + "power1_cap", 250'000'000);
  tree.set(own + "freq1_input", 1'750'000'000);
  tree.set(own + "freq2_input", 1'000'000'000);
  tree.set(own + "temp1_input", 64'000);
  tree.set(own + "temp2_input", 81'000);
  const auto spec = [&] { return detail::amdgpu_spec(tree.sysfs(), "0000:0A:00.0"); };
  const SensorReading reading = spec().read(true);
  CHECK(reading.watts.value_or(0) == Approx(260));
  CHECK(reading.power_cap_watts.value_or(0) == Approx(250));
  CHECK(reading.clock_hertz == 1.75e9);
  CHECK(reading.memory_clock_hertz == 1e9);
  CHECK(reading.celsius.value_or(0) == Approx(64));
  std::filesystem::remove(tree.root / (own + "temp1_input"));  // As on an MI300.
  CHECK(spec().read(true).celsius.value_or(0) == Approx(81));

  tree.root.write(own + "power1_average", "");
  CHECK(spec().read(false).watts.value_or(0) == Approx(260));
  tree.set(own + "power1_average", 245'000'000);
  const SensorSpec averaged = spec();
  CHECK(averaged.read(false).watts.value_or(0) == Approx(245));
  CHECK(averaged.options.lag_seconds >= 1);

  std::filesystem::remove_all(tree.root / own);
  CHECK_THAT(read_failure(averaged), ContainsSubstring("power1_average cannot be read"));
  CHECK_THAT(spec().reason, ContainsSubstring("has no hwmon folder"));
}

TEST_CASE("NVML gives the GPU at an address, by the best means that it has") {
  const detail::nvml::Library library(FLOPWATCH_NVML_STAND_IN);
  const auto spec = [&](int bus) { return detail::nvml_spec(library, concat("0000:0", bus, ":00.0")); };

  const SensorReading newest = spec(1).read(true);
  REQUIRE(newest.counters.size() == 1);
  CHECK(newest.counters[0].joules > 1e9);
  CHECK(newest.watts.value_or(0) == Approx(340));
  CHECK(newest.power_cap_watts.value_or(0) == Approx(350));
  CHECK(newest.clock_hertz == 1.98e9);
  CHECK(newest.memory_clock_hertz == 2.619e9);
  CHECK(newest.celsius == 67);
  CHECK(library.clock_hertz("0000:01:00.0") == 1.98e9);
  CHECK(library.clock_limit_hertz("0000:01:00.0") == 3.105e9);

  CHECK(!spec(2).read(false).watts);
  CHECK(detail::SensorGauge(spec(2)).idle_watts(nullptr).value_or(0) == Approx(150).epsilon(0.02));

  const SensorSpec oldest = spec(3);
  CHECK(oldest.read(false).counters.empty());
  CHECK(oldest.read(false).watts.value_or(0) == Approx(220));
  CHECK(oldest.options.lag_seconds >= 1);

  CHECK_THAT(spec(4).reason, ContainsSubstring("Insufficient Permissions; run as root"));
  const SensorSpec doomed = spec(5);
  CHECK(doomed.read(false).counters.size() == 1);
  CHECK(read_failure(doomed) == "GPU is lost");
  CHECK_THAT(spec(6).reason, ContainsSubstring("0000:06:00.0: Not Found"));
  CHECK_THAT(detail::nvml_spec(detail::nvml::Library("libabsent.so"), "").reason,
             ContainsSubstring("cannot be loaded") && ContainsSubstring("driver"));
}

TEST_CASE("a meter's line is read as watts, or not at all") {
  for (const char* text : {"231.5", " 231.5\r\n", "231,5", "231.5 W\n", "231.5W", "\ufeff231.50 watts",
                           "\"231.5\"", "2.315e2"}) {
    CAPTURE(text);
    CHECK(detail::parse_watts(text) == 231.5);
  }
  for (const char* text : {"", "nan", "-5", "1,234", "1,234.5", "0.2 kW", "230 V", "100\n200", "1e999",
                           "null", "1.2.3", "12-3"}) {
    CAPTURE(text);
    CHECK(!detail::parse_watts(text));
  }
}

TEST_CASE("a power command is tried at once, and later failures quote nothing of it") {
  CHECK(detail::command_spec("echo noise >&2; echo 88.5 W").read(false).watts == 88.5);
  const auto refused = [](const std::string& line) {
    return refusal([&] { static_cast<void>(command_sensor(line)); });
  };
  CHECK_THAT(refused("echo unplugged >&2; exit 4"), EndsWith("status 4: 'unplugged'"));
  CHECK_THAT(refused("true"), EndsWith("printed nothing"));
  CHECK_THAT(refused("echo 3 volts"), EndsWith("'3 volts'"));
  CHECK_THAT(refused("yes 100"), ContainsSubstring("one reading and end"));
  CHECK(detail::run_shell("sleep 30", 0.05).cut_short);

  const Scratch folder;
  folder.write("secret", "100");
  const SensorSpec spec = detail::command_spec("cat '" + (folder / "secret").string() + "'");
  std::filesystem::remove(folder / "secret");
  CHECK(read_failure(spec) == "the command ended with status 1");
}

TEST_CASE("a power command's 0 W is a missed reading, and does not lower the mean") {
  CHECK_THAT(read_failure(detail::command_spec("echo 0.0")), StartsWith("the command printed 0 W"));
}

}  // namespace flopwatch::test::sensors_test
