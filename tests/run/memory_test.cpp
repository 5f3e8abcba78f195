// What an estimate, a refusal and a run say about memory, against each other and against the device.

#include <cstddef>
#include <cstring>
#include <functional>
#include <optional>
#include <string>

#include "flopwatch/bench/generate/generate.hpp"
#include "flopwatch/bench/op/benchmark.hpp"
#include "flopwatch/estimate/estimate.hpp"
#include "flopwatch/zoo/catalog.hpp"
#include "support/refusal.hpp"
#include "support/remote.hpp"

namespace flopwatch::test::memory_test {

/// It has `bytes` free, and throws `stopped` at its first allocation, which shows that a run was admitted.
class Gate : public Reference {
 public:
  Gate(Index bytes, bool cpu) : bytes_(bytes), cpu_(cpu) {}

  [[nodiscard]] DeviceInfo info() const { return detail::any_device(cpu_); }
  [[nodiscard]] std::optional<Index> free_bytes() const { return bytes_; }
  [[nodiscard]] static DeviceMemory allocate(Index /*bytes*/) { throw Error(ErrorKind::stopped, "admitted"); }

 private:
  Index bytes_;
  bool cpu_;
};

/// The estimate must say what the run does, and where it does not fit, in the same words.
void check_same_answer(const Result& estimated, const std::function<Result()>& run) {
  const bool fits = estimated.fits.value();
  const std::string message = refusal(run, fits ? ErrorKind::stopped : ErrorKind::cannot_run);
  if (fits) return;
  const std::string& warning = estimated.warnings.at(0);
  CHECK_THAT(message, ContainsSubstring(warning.substr(3, warning.find(')') - 2)));
  CHECK_THAT(message, ContainsSubstring(
                          warning.substr(warning.rfind(". "), warning.size() - warning.rfind(". ") - 1)));
}

TEST_CASE("an estimate says that a model fits exactly where a run is admitted") {
  const bool cpu = GENERATE(true, false);
  const Index bytes = GENERATE(Index{1'700'000'000}, Index{2} << 30, Index{3} << 30);
  INFO(bytes << (cpu ? " on a CPU" : " on a GPU"));
  const DeviceSpec device{.name = "box", .architecture = cpu ? "cpu" : "", .memory_bytes = bytes};
  const Network network = models::by_name("vgg16");
  const RunOptions options{.batch = 8, .roofline = false};
  check_same_answer(estimate({device}, network, Mode::training, DType::f32, options).at(0),
                    [&] { return train<float>(Gate(bytes, cpu), network, options); });
  Llama llama = models::llama2_7b();
  llama.layers = 1;
  const GenerateOptions generating{.batch = 8, .roofline = false};
  check_same_answer(estimate({device}, llama, DType::f32, generating).at(0),
                    [&] { return generate<float>(Gate(bytes, cpu), llama, generating); });
}

TEST_CASE("a model's stated memory is the most that its device held, and its checks add nothing to it") {
  const Remote remote;
  const Network network = models::mlp({.inputs = 128, .widths = {256}});
  const RunOptions options{.batch = 2, .steps = 1, .warmup = 0, .roofline = false};
  const bool training = GENERATE(true, false);
  const Result result = training ? train<float>(Remote(remote), network, options)
                                 : infer<float>(Remote(remote), network, options);
  CHECK(result.peak_memory_bytes == remote.counts().peak_bytes);
  const Result described =
      describe(network, training ? Mode::training : Mode::inference, DType::f32, {.batch = 2});
  CHECK(remote.counts().peak_bytes <= described.peak_memory_bytes.value() + 512);
}

/// Offers each kernel many times, with or without packing, and one that pads its operands beyond all use.
class Crowded : public Reference {
 public:
  explicit Crowded(Index packed_bytes) : packed_bytes_(packed_bytes) {}

  [[nodiscard]] DeviceInfo info() const {
    DeviceInfo info = Reference::info();
    info.cache_bytes = 1024;
    return info;
  }

  [[nodiscard]] Kernels kernels(const Op& op) {
    Kernels all(6, Reference::kernels(op).at(0));
    const Index weights = stored_bytes(op.operands()[1]);
    for (std::size_t i = 3; i < all.size() && packed_bytes_ > 0; ++i) {
      all[i].packing = {"b", packed_bytes_, [weights](const void* source, void* packed) {
                          std::memcpy(packed, source, detail::to_size(weights));
                        }};
    }
    all[0].workspace_bytes = Index{1} << 30;
    return all;
  }

 private:
  Index packed_bytes_;
};

TEST_CASE(
    "a search holds one set of cold copies and one large packed matrix, however many candidates it has") {
  const auto peak = [](Index packed_bytes, Cache cache) {
    const Result result =
        benchmark<float>(Crowded(packed_bytes), Matmul{.m = 4, .n = 4, .k = 4, .constant_b = true},
                         {.measure = {.max_seconds = 0.001}, .cache = cache, .roofline = false});
    CHECK(result.status == Status::ok);
    return static_cast<double>(result.peak_memory_bytes.value());
  };
  CHECK_THAT(peak(0, Cache::cold), WithinRel(double{64 << 20}, 0.01));
  CHECK_THAT(peak(50'000'000, Cache::hot), WithinRel(50e6, 0.01));
}

}  // namespace flopwatch::test::memory_test
