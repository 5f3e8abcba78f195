// Holds 4-bit Llama-2-7B's decode steps against plain reads of as many bytes, one step at a time. A shared
// machine's bandwidth moves within seconds, which a roof that is measured once cannot follow.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "flopwatch/backends/onednn.hpp"
#include "flopwatch/bench/generate/setup.hpp"
#include "flopwatch/bench/result_header.hpp"
#include "flopwatch/benchmark.hpp"
#include "flopwatch/models/llama/decoder.hpp"
#include "study.hpp"

namespace {

namespace fw = flopwatch;

double rate_of(double bytes, const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return bytes / fw::detail::seconds_since(start);
}

class PlainRead {
 public:
  PlainRead(const fw::AnyBackend& device, fw::Index bytes)
      : bytes_(fw::detail::round_up(bytes, fw::Stream::unit_bytes * device.info().threads.value_or(1))),
        op_(fw::Stream{bytes_}),
        kernels_(device.kernels(op_)),
        memory_(device.allocate(bytes_)) {
    device.fill(memory_.get(), 0x3c, bytes_);
  }

  /// Of the fastest kernel, in bytes a second.
  [[nodiscard]] double best_rate() const {
    double best = 0;
    for (const fw::Kernel& kernel : kernels_) {
      const auto read = [&] { kernel.run({.operands = &op_.operands(), .pointers = {memory_.get()}}); };
      best = std::max(best, rate_of(static_cast<double>(bytes_), read));
    }
    return best;
  }

 private:
  fw::Index bytes_;
  fw::Op op_;
  fw::Kernels kernels_;
  fw::DeviceMemory memory_;
};

std::string in_gigabytes(double rate) { return fw::detail::format_si(rate, "B/s"); }

void study(fw::Index steps, fw::study::Findings& findings) {
  const fw::AnyBackend device = fw::Onednn();
  const fw::Llama model = fw::models::llama2_7b();
  fw::GenerateOptions options;
  options.quantize = fw::Quantize::int4;
  options.output_tokens = steps + 1;
  const auto setup = fw::detail::settle_generation(device, model, fw::DType::f32, options);
  fw::detail::admit_generation(device, model, setup, options);
  fw::detail::Decoder decoder(device, model, setup, {}, [](fw::Stage, fw::Index, fw::Index) {});
  const double bytes =
      fw::detail::decode_work(decoder.programs(), setup).weight_bytes / static_cast<double>(steps);
  const PlainRead plain(device, static_cast<fw::Index>(bytes));
  decoder.set_prompts(fw::detail::prompts_of(model, setup, options));
  decoder.rewind();
  for (fw::Index chunk = 0; chunk < setup.chunks(); ++chunk) decoder.prefill(chunk);

  std::vector<double> reads{plain.best_rate()};
  std::vector<double> decodes;
  std::vector<double> shares;
  for (fw::Index step = 0; step < steps; ++step) {
    decodes.push_back(rate_of(bytes, [&] { decoder.decode(); }));
    const double before = reads.back();
    reads.push_back(plain.best_rate());
    shares.push_back(decodes.back() / std::max(before, reads.back()));
  }
  const double share = fw::detail::median(shares);
  findings.note("decoding, median", in_gigabytes(fw::detail::median(decodes)));
  findings.note("plain reads, least", in_gigabytes(std::ranges::min(reads)));
  findings.note("plain reads, median", in_gigabytes(fw::detail::median(reads)));
  findings.note("plain reads, most", in_gigabytes(std::ranges::max(reads)));
  findings.judge("a step's share of the best read just before or after it, median",
                 fw::detail::format_percent(share), ">= 70%", share >= 0.7);
}

}  // namespace

int main(int count, char** arguments) {
  return fw::study::run({arguments, static_cast<std::size_t>(count)}, 99, study);
}
