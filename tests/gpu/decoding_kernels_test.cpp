// The edges of a decoder's GPU kernels, with every kind of matrix unit. It runs on any real GPU too.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "support/candidates.hpp"
#include "support/run_op.hpp"

namespace flopwatch::test::decoding_kernels_test {

using detail::to_size;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

void check_on_each_gpu(const std::vector<std::string>& texts) {
  for (const AnyBackend& device : gpu_backends()) {
    for (const std::string& text : texts) check_candidates(device, parse_op(text));
  }
}

/// Calls `inspect` on what each candidate of each GPU makes of `values`.
template <class Inspect>
void inspect_each(const std::vector<AnyBackend>& devices, const Op& op, const NamedValues& values,
                  const Inspect& inspect) {
  for (const AnyBackend& device : devices) {
    for (const Kernel& kernel : device.kernels(op)) {
      INFO(op.text() << " on " << device.info().device << ", " << kernel.name);
      inspect(run_kernel(device, op, kernel, values));
    }
  }
}

TEST_CASE("a 4-bit product is right in each group and type, past a round of its warps", "[sanitizer]") {
  check_on_each_gpu({"int4-matmul 1x32x2176 dtype=f16", "int4-matmul 9x32x256 group=256 residual dtype=bf16",
                     "int4-matmul 8x16x1056 group=32 dtype=bf16",
                     "int4-matmul 3x48x192 group=64 residual dtype=f16", "int4-matmul 5x16x2112 group=64"});
}

TEST_CASE("a 4-bit product of many rows is right through a float copy", "[sanitizer]") {
  check_on_each_gpu({"int4-matmul 33x48x96 group=32 residual", "int4-matmul 17x16x512 residual dtype=f16",
                     "int4-matmul 33x32x64 group=64 dtype=bf16"});
}

TEST_CASE("only a kernel that copies 4-bit weights into 16 bits may round them") {
  for (const AnyBackend& device : gpu_backends()) {
    CHECK(!device.supports(parse_op("int4-matmul 1x16x128 int8")));
    for (const Kernel& kernel : device.kernels(parse_op("int4-matmul 20x16x128 dtype=f16")))
      CHECK(kernel.rounds_to.has_value() == kernel.name.ends_with("dequantised"));
    for (const Kernel& kernel : device.kernels(parse_op("int4-matmul 20x16x128"))) CHECK(!kernel.rounds_to);
  }
}

TEST_CASE("a matmul of few rows streams weights of any type", "[sanitizer]") {
  for (const AnyBackend& device : gpu_backends()) {
    for (const char* const text : {"1x35x520 dtype=f16 c_dtype=f32", "7x18x24 b_dtype=bf16 residual",
                                   "2x16x8 lda=16 ldb=24 ldc=20 residual b_dtype=f32 dtype=bf16"}) {
      const Op op = parse_op(detail::concat("matmul ", text, " transpose_b"));
      const Kernel kernel = device.kernels(op).back();
      detail::OpBuffers buffers(device, op);
      const Check check = detail::check_kernel(buffers, kernel, {.in_place = true, .repeats = 1});
      INFO(device.info().device << ": " << check.message);
      CHECK((kernel.name.ends_with("few rows") && check.passed));
    }
  }
}

/// Later keys are larger, so that the running softmax has to fade what it holds. The cache is NaN from `live`
/// on.
NamedValues attention_values(const Op& op, double position, Index live) {
  const AttentionShape& shape = op.as<CausalAttention>()->shape;
  detail::Random random(1);
  const auto eighths = [&](Index most) { return static_cast<double>(random.between(-most, most)) / 8; };
  NamedValues values{{"position", {position}}};
  for (Index i = 0; i < stored_elements(op.operands()[0]); ++i) values["q"].push_back(eighths(16));
  for (Index i = 0; i < stored_elements(op.operands()[1]); ++i) {
    const Index key = i / shape.head_size % shape.capacity;
    values["keys"].push_back(key < live ? eighths(8 + (key / 16)) : nan);
    values["values"].push_back(key < live ? eighths(8) : nan);
  }
  return values;
}

void check_attention(const std::vector<AnyBackend>& devices, const std::string& text, Index position) {
  const Op op = parse_op("causal-attention " + text);
  const AttentionShape& shape = op.as<CausalAttention>()->shape;
  const Index live = std::clamp<Index>(position, 0, shape.capacity - shape.tokens) + shape.tokens;
  const NamedValues values = attention_values(op, static_cast<double>(position), live);
  const AnyBackend host = reference_backend();
  const std::vector<double> expected = run_kernel(host, op, host.kernels(op).front(), values).at("y");
  const double bound = std::max(4 * detail::unit_roundoff(op.dtype()), 1e-5);
  INFO("at position " << position);
  inspect_each(devices, op, values, [&](const NamedValues& got) {
    CHECK(std::ranges::equal(got.at("y"), expected,
                             [&](double a, double b) { return std::fabs(a - b) <= bound; }));
  });
}

TEST_CASE("attention of few tokens reads only the live cache, wherever the position points", "[sanitizer]") {
  const std::vector<AnyBackend> devices = gpu_backends();
  for (const Index position : {-5, 32, 250, 1000})
    check_attention(devices, "heads=1 kv_heads=1 head_size=128 capacity=300 dtype=f16", position);
  check_attention(devices, "batch=2 heads=10 kv_heads=2 head_size=64 capacity=70 cache_dtype=f16", 64);
  check_attention(devices, "tokens=3 heads=1 kv_heads=1 head_size=256 capacity=40", 15);
  check_attention(devices, "tokens=2 heads=2 kv_heads=1 head_size=254 capacity=20 dtype=bf16 cache_dtype=f32",
                  9);
  check_attention(devices, "batch=2 tokens=2 heads=10 kv_heads=2 head_size=72 capacity=150 dtype=bf16", 127);
  check_attention(devices, "heads=3 kv_heads=1 head_size=64 capacity=1300 dtype=f16", 1100);
  check_attention(devices, "tokens=18 heads=1 kv_heads=1 head_size=2 capacity=90 dtype=bf16", 60);
}

TEST_CASE("attention of many tokens is right across its tiles, with each unit", "[sanitizer]") {
  const std::vector<AnyBackend> devices = gpu_backends();
  check_attention(devices, "tokens=23 heads=3 kv_heads=1 head_size=128 capacity=140 dtype=f16", 107);
  check_attention(devices, "batch=2 tokens=17 heads=2 kv_heads=2 head_size=40 capacity=30 dtype=bf16", -1);
  check_attention(devices, "tokens=70 heads=2 kv_heads=1 head_size=64 capacity=150 dtype=f16", 59);
  check_attention(devices, "tokens=66 heads=1 kv_heads=1 head_size=64 capacity=70 cache_dtype=f16", 0);
  check_attention(devices, "tokens=17 heads=1 kv_heads=1 head_size=200 capacity=66", 99);
  check_attention(devices, "tokens=17 heads=1 kv_heads=1 head_size=8 capacity=90 dtype=bf16 cache_dtype=f16",
                  50);
}

TEST_CASE("the small ops of a decoder are right in long and in ragged rows", "[sanitizer]") {
  check_on_each_gpu({"rms-norm rows=2 channels=4100 last_of=3 dtype=f16", "rms-norm rows=2 channels=1027",
                     "rope batch=2 tokens=3 heads=4 kv_heads=2 head_size=128 capacity=5 cache_dtype=f16",
                     "rope tokens=2 heads=1 kv_heads=1 head_size=10 capacity=9 dtype=bf16 cache_dtype=f32",
                     "silu-gate rows=3 channels=517 dtype=bf16",
                     "embed-tokens batch=2 tokens=3 capacity=7 vocabulary=5 width=260 table_dtype=f16"});
}

TEST_CASE("an id outside the table gives NaN, and reads nothing", "[sanitizer]") {
  const NamedValues values{{"ids", {0, -1, 1, 2e9}}, {"position", {7}}, {"table", {5, 6}}};
  inspect_each(gpu_backends(), parse_op("embed-tokens tokens=3 capacity=4 vocabulary=2 width=1"), values,
               [](const NamedValues& got) {
                 const std::vector<double>& y = got.at("y");
                 CHECK((std::isnan(y[0]) && y[1] == 6 && std::isnan(y[2])));
               });
}

TEST_CASE("the first of the largest logits is picked, unless one is not finite", "[sanitizer]") {
  for (const Index size : {4096, 8195}) {
    std::vector<double> logits(to_size(6 * size), -2);
    const auto set = [&](Index row, std::initializer_list<Index> columns, double value) {
      for (const Index column : columns) logits[to_size((row * size) + column)] = value;
    };
    set(0, {size - 1}, -1);
    set(1, {size - 2, 1030, 1023, 1022}, 3);
    set(2, {size - 1}, nan);
    set(3, {5}, -infinity);
    set(4, {size / 2}, infinity);
    std::fill_n(logits.end() - size, size, std::numeric_limits<float>::lowest());
    const std::vector<double> expected{7, static_cast<double>(size - 1), 7, 1022, 7, -1, 7, -1, 7, -1, 7, 0};
    inspect_each(gpu_backends(), Op(PickToken{6, 2, size}),
                 {{"logits", logits}, {"position", {9}}, {"ids", std::vector(12, 7.0)}},
                 [&](const NamedValues& got) { CHECK(got.at("ids") == expected); });
  }
}

}  // namespace flopwatch::test::decoding_kernels_test
