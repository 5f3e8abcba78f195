#include "flopwatch/estimate/device_files.hpp"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/core/random.hpp"
#include "flopwatch/estimate/device_choice.hpp"
#include "flopwatch/io/result_json.hpp"
#include "support/refusal.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::device_files_test {

using Names = std::vector<std::string>;

Names names_of(const std::vector<DeviceSpec>& devices) {
  Names names;
  for (const DeviceSpec& device : devices) names.push_back(device.name);
  return names;
}

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    for (const bool high : {big_endian, !big_endian}) bytes += static_cast<char>(high ? unit >> 8U : unit);
  }
  return bytes;
}

TEST_CASE("a table of devices reads the same however a spreadsheet saved it") {
  constexpr std::u16string_view wide =
      u"\ufeffname\tf32_tflops\tf16_tflops\tbandwidth_gb_per_s\tmemory_gib\r\nCarte é\t82,5\t\t1008\t24\r\n";
  const std::string priced =
      "Price,Memory (GB),Bandwidth (GB/s),FP16 TFLOPS,FP32 TFLOPS,Device\n"
      "\"$1,599\",24 GB,\"1,008\",#N/A,82.5, \"Carte é\" \n";
  const Names files{
      "name,f32_tflops,f16_tflops,bandwidth_gb_per_s,memory_gib\nCarte é,82.5,,1008,24",
      "\xef\xbb\xbfname;f32_tflops;bandwidth_gb_per_s;memory_gib;;\r\n;;;;;\r\nCarte é;82,5;1.008;24;;\r\n",
      "sep=;\rMy cards\rname;f32_tflops;bandwidth_gb_per_s;memory_gib\rCarte é;82,50;1\u00a0008;24,00\r",
      priced,
      "GPU;FP32 (TFLOPS);Memory Bandwidth (GB/s);VRAM (GB)\nCarte é;82,5;1008;24\n",
      "name;f32_tflops;bandwidth_gb_per_s;memory_gib\nCards\nCarte é;82,5;1008;24\nTotal;82,5;1008;24\n",
      utf16(wide, false),
      utf16(wide, true),
      utf16(wide.substr(1), false)};
  const Scratch folder;
  for (const std::string& file : files) {
    INFO(detail::printable(file));
    folder.write("cards.csv", file);
    const std::vector<DeviceSpec> devices = read_devices(folder / "cards.csv");
    REQUIRE(names_of(devices) == Names{"Carte é"});
    CHECK(devices[0].f32_flops_per_second == 82.5e12);
    CHECK_FALSE(devices[0].f16_flops_per_second);
    CHECK(devices[0].bytes_per_second == 1008e9);
    CHECK(devices[0].memory_bytes == std::int64_t{24} << 30);
    CHECK(devices[0].source == "cards.csv");
  }
}

TEST_CASE("a bad table of devices is refused with the line and the column") {
  const auto cause = [](const std::string& text) { return refusal([&] { (void)parse_devices(text); }); };
  const std::string headings = "name,f32_tflops,bandwidth_gb_per_s\n";
  CHECK_THAT(cause(" \n"), StartsWith("it is empty"));
  CHECK_THAT(cause("x,1,2\n"), StartsWith("it has no row of headings"));
  CHECK(cause(headings) == "it has headings, and no device below them");
  CHECK_THAT(cause("name,f32_tflops\nx,1\n"), StartsWith("it has no column bandwidth_gb_per_s"));
  CHECK_THAT(cause("name,bandwidth_gb_per_s\nx,1\n"), StartsWith("it has no column with a rate"));
  CHECK(cause("name,f32_tflops,FP32 TFLOPS\n") == "it has two columns for f32_tflops");
  CHECK(cause(headings + "x,fast,2\n") == "line 2, f32_tflops: 'fast' is not a number");
  CHECK(cause(headings + "x,1,2 TB/s\n") == "line 2, bandwidth_gb_per_s: '2 TB/s' is not a number");
  CHECK(cause(headings + "x,1,2\n,1,2\n") == "line 3 has no name");
  CHECK_THAT(cause(headings + "My GPU,1,2\nmy-gpu,3,4\n"), StartsWith("lines 2 and 3 both name"));
  for (const char* const rate : {"0", "-1", "82e12"})
    CHECK_THAT(cause(detail::concat(headings, "x,", rate, ",2\n")), ContainsSubstring("mind the unit"));
}

TEST_CASE("a table with random damage gives devices with sound figures, or an Error") {
  const std::string sound =
      "name,f32_tflops,bandwidth_gb_per_s\r\n\"A, b\",82.58,\"1,008\"\r\nC,2.617,68 GB/s\r\n";
  constexpr std::string_view noise = ",;\t\"\r\n .-e09\xc2\xa0\xff";
  detail::Random random(3, "damage");
  const auto below = [&](std::size_t end) { return static_cast<std::size_t>(random.bits() % end); };
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string text = sound;
    const std::size_t at = below(text.size());
    const std::size_t removed = below(2);
    text.replace(at, removed, 1, noise[below(noise.size())]);
    INFO(detail::printable(text));
    try {
      for (const DeviceSpec& device : parse_devices(text))
        CHECK((!device.name.empty() && device.bytes_per_second.value_or(1) > 0));
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 30);
  CHECK(refused < 270);
}

Result measured(const std::string& dtype, const std::string& kernel, double flops_per_second) {
  return {.id = dtype + kernel,
          .name = "matmul 64x64x64",
          .backend = "cuda",
          .device = "Card",
          .dtype = dtype,
          .implementation = kernel,
          .device_memory_bytes = 8'000'000'000,
          .roofline = Roofline{.flops_per_second = flops_per_second,
                               .bytes_per_second = 9e12,
                               .fraction = 0.5,
                               .in_cache = true,
                               .memory_bytes_per_second = 1e12}};
}

DeviceSpec device_from(const std::vector<Result>& results) {
  const std::vector<DeviceSpec> devices = parse_devices(results_json({}, results));
  REQUIRE(devices.size() == 1);
  return devices[0];
}

TEST_CASE("a result file gives the highest roof of each type, and that of main memory") {
  const DeviceSpec device =
      device_from({measured("f32", "cublaslt", 30e12), measured("f32", "flopwatch fma 64x64", 29e12),
                   measured("f16", "flopwatch matrix 64x64", 120e12)});
  CHECK(device.name == "Card (measured)");
  CHECK(device.f32_flops_per_second == 30e12);
  CHECK(device.f16_flops_per_second == 120e12);
  CHECK(device.bytes_per_second == 1e12);
  CHECK(device.memory_bytes == 8'000'000'000);
  CHECK(device.warnings.empty());
  CHECK_FALSE(detail::peak_for(device, "bf16"));
}

TEST_CASE("a result file gives the bandwidth of reads beside that of reads with writes") {
  Result result = measured("f32", "cublaslt", 30e12);
  CHECK_FALSE(device_from({result}).read_bytes_per_second);
  result.roofline->memory_read_bytes_per_second = 6e11;
  const DeviceSpec device = device_from({result});
  CHECK(device.read_bytes_per_second == 6e11);
  CHECK(device.bytes_per_second == 1e12);
}

TEST_CASE("the roof of a kernel that multiplies in another type is not that of its operands") {
  Result result = measured("f16", "flopwatch fma, few rows", 30e12);
  result.arithmetic = "f32";
  CHECK(device_from({result}).f32_flops_per_second == 30e12);
  CHECK_FALSE(device_from({result}).f16_flops_per_second);
  result.emulated = true;
  CHECK(device_from({result}).f16_flops_per_second == 30e12);
  Result integers = measured("f32", "flopwatch int4:avx2", 4e11);
  integers.arithmetic = "int8";
  const DeviceSpec cpu = device_from({integers});
  CHECK(cpu.int8_ops_per_second == 4e11);
  CHECK_FALSE(cpu.f32_flops_per_second);
}

TEST_CASE("a roof that a result has passed is raised, and it and a busy machine give warnings") {
  Result result = measured("f32", "cublaslt", 30e12);
  result.roofline = Roofline{.flops_per_second = 30e12, .bytes_per_second = 1e12, .fraction = 2};
  result.warnings = {"threads waited 395 ms for a CPU in 397 ms of timing"};
  const DeviceSpec device = device_from({result});
  CHECK(device.f32_flops_per_second == 60e12);
  CHECK(device.bytes_per_second == 1e12);
  REQUIRE(device.warnings.size() == 2);
  CHECK_THAT(device.warnings[0], StartsWith("one of its results passed its measured roof"));
  CHECK_THAT(device.warnings[1], StartsWith("it was measured while other programs ran"));
}

TEST_CASE("a result whose share was withheld casts doubt on its own device, and gives no roofs") {
  const Result sound = measured("f32", "cublaslt", 30e12);
  Result withheld = measured("f16", "cublaslt", 120e12);
  withheld.roofline.reset();
  withheld.roofline_reason = "the rate would be 130% of the compute roof";
  const DeviceSpec device = device_from({withheld, sound});
  CHECK_FALSE(device.f16_flops_per_second);
  REQUIRE(device.warnings.size() == 1);
  CHECK_THAT(device.warnings[0], StartsWith("one of its results passed its measured roof"));
  withheld.device = "Another card";
  CHECK(device_from({withheld, sound}).warnings.empty());
}

TEST_CASE("each thread count and label is a device, and an estimate is none") {
  Result result = measured("f32", "onednn", 1e11);
  result.backend = "onednn";
  result.device_memory_bytes.reset();
  std::vector results(3, result);
  results[0].threads = 1;
  results[1].label = "capped";
  results[2].threads = 2;
  const std::vector<DeviceSpec> devices = devices_of({.machine = {.memory_bytes = 1000}, .results = results});
  REQUIRE(names_of(devices) ==
          Names{"Card (measured; 1 thread)", "Card (measured; capped)", "Card (measured; 2 threads)"});
  CHECK(detail::is_cpu(devices[0]));
  CHECK(devices[0].memory_bytes == 1000);
  result.upper_bound = true;
  CHECK_THAT(refusal([&] { (void)devices_of({.results = {result}}); }),
             StartsWith("it has no result with a measured roofline"));
}

TEST_CASE("a user's device takes the place of a built-in one, and stands beside it when both are named") {
  const Scratch folder;
  folder.write("mine.csv", "name,f32_tflops,bandwidth_gb_per_s\nrtx4090,90,1100\nOther,1,2\n");
  const std::string file = (folder / "mine.csv").string();
  CHECK(detail::choose_devices({}, {file}).size() == known_devices().size() + 1);
  CHECK(detail::choose_devices({"RTX 4090"}, {file}).at(0).bytes_per_second == 1100e9);
  CHECK(names_of(detail::choose_devices({"RTX 4090", file, " rtx 4090", file}, {})) ==
        Names{"RTX 4090", "rtx4090 in mine.csv", "Other"});
  CHECK_THAT(refusal([] { detail::choose_devices({"4080"}, {}); }), EndsWith("did you mean 'RTX 4080'?"));
  CHECK_THAT(refusal([] { detail::choose_devices({"abacus"}, {}); }), ContainsSubstring("one of 'Radeon"));
  CHECK_THAT(refusal([&] { detail::choose_devices({file + ".csv"}, {}); }), StartsWith("cannot read"));
}

TEST_CASE("a user's device replaces the built-in one also under its maker's name") {
  const Scratch folder;
  folder.write("mine.csv", "name,f32_tflops,bandwidth_gb_per_s\nNVIDIA GeForce RTX 4090,90,1100\n");
  const std::string file = (folder / "mine.csv").string();
  CHECK(detail::choose_devices({}, {file}).size() == known_devices().size());
  CHECK(detail::choose_devices({"RTX 4090"}, {file}).at(0).bytes_per_second == 1100e9);
}

}  // namespace flopwatch::test::device_files_test
