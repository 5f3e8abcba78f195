#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "flopwatch/kernels/cpu/attention.hpp"
#include "flopwatch/kernels/cpu/int4/kernels.hpp"
#include "flopwatch/kernels/cpu/streamed_matmul.hpp"
#include "support/candidates.hpp"
#include "support/refusal.hpp"
#include "support/run_op.hpp"

namespace flopwatch::test::decoding {

namespace cpu = detail::cpu;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Check check_on_host(const Op& op, const Kernel& kernel) {
  detail::OpBuffers buffers(reference_backend(), op);
  return detail::check_kernel(buffers, kernel, {.in_place = true});
}

void require_right(const Op& op, const Kernel& kernel) {
  const Check check = check_on_host(op, kernel);
  INFO(kernel.name << ": " << check.message);
  CHECK(check.passed);
}

/// Every column has the codes 0 to 7, four times over. Column j has the zero j and the scale 1/2.
NamedValues counting_weights() {
  return {{"codes", std::vector<double>(64, 0x73625140)},
          {"scales", std::vector(16, 0.5)},
          {"zeros", {0x80, 0x91, 0xa2, 0xb3, 0xc4, 0xd5, 0xe6, 0xf7}}};
}

TEST_CASE("a 4-bit product reads its weights as they are documented") {
  NamedValues values = counting_weights();
  values["a"].resize(32);
  values["a"][1] = 1;
  values["a"][14] = 2;
  std::vector<double> c(16);
  for (std::size_t j = 0; j < 16; ++j) c[j] = 0.5 * (1 + (2 * 6) - (3 * static_cast<double>(j)));
  check_worked("int4-matmul 1x16x32 group=32", values, {{"c", c}});
}

TEST_CASE("8-bit activations round halves away from 0, and pass NaN on") {
  const Op op = parse_op("int4-matmul 3x16x32 group=32 int8");
  NamedValues values = counting_weights();
  std::vector<double>& a = values["a"];
  a.resize(96);
  std::ranges::copy(std::vector{127.0, 2.5, -0.5, 0.49}, a.begin());
  a[70] = nan;
  for (const cpu::Int4Tiler& tiler : cpu::usable_int4_tilers()) {
    const std::vector<double> c =
        run_kernel(reference_backend(), op, cpu::int8_kernel(tiler, *op.as<Int4Matmul>(), 1), values).at("c");
    CHECK(c[0] == 0.5 * (3 - 2));
    CHECK(c[16] == 0);
    CHECK(std::isnan(c[32]));
  }
}

TEST_CASE("every tile of the 4-bit product is right at each height") {
  for (Index m = 1; m <= 9; ++m) {
    const Int4Matmul small{
        m, 16 * m, 512, Index{32} << (m % 4), m % 2 == 0, true, m % 3 == 0 ? DType::f16 : DType::f32};
    for (const cpu::Int4Tiler& tiler : cpu::usable_int4_tilers())
      require_right(Op(small), cpu::int8_kernel(tiler, small, 3));
  }
  for (const AnyBackend& device : backends()) {
    if (device.info().clock == "device") continue;
    for (const char* const text :
         {"int4-matmul 130x16x4096 int8", "int4-matmul 2x6400x32 group=32 int8 residual",
          "int4-matmul 101x80x128 group=64 residual dtype=bf16"})
      check_candidates(device, parse_op(text));
  }
}

TEST_CASE("the 16-bit sums of a 4-bit tile hold the largest codes and activations") {
  const Op op = parse_op("int4-matmul 2x16x256 group=256 int8");
  NamedValues values{{"a", std::vector(512, 127.0)},
                     {"codes", std::vector(512, -1.0)},
                     {"scales", std::vector(16, 1.0)},
                     {"zeros", std::vector(8, 240.0)}};
  std::fill_n(values["a"].begin(), 256, -127);
  for (const cpu::Int4Tiler& tiler : cpu::usable_int4_tilers()) {
    const std::vector<double> c =
        run_kernel(reference_backend(), op, cpu::int8_kernel(tiler, *op.as<Int4Matmul>(), 1), values).at("c");
    CHECK(std::vector{c[0], c[8], c[16], c[24]} ==
          std::vector<double>{-15 * 127 * 256, 0, 15 * 127 * 256, 0});
  }
}

TEST_CASE("the check tells 8-bit activations from exact ones, either way") {
  const Int4Matmul exact{.m = 2, .n = 32, .k = 4096};
  const Int4Matmul rounded{.m = 2, .n = 32, .k = 4096, .int8 = true};
  CHECK_FALSE(check_on_host(Op(exact), cpu::int8_kernel(cpu::portable_int4_tiler, rounded, 1)).passed);
  CHECK_FALSE(check_on_host(Op(rounded), cpu::dequantizing_kernel(cpu::portable_tiler, exact, 1)).passed);
}

TEST_CASE("the kernels that this processor would not choose are right too") {
  std::vector<cpu::Tiler> tilers = cpu::usable_tilers();
  tilers.push_back(cpu::portable_tiler);
  const Int4Matmul product{7, 80, 128, 64, true};
  const CausalAttention attention{{1, 37, 4, 2, 10, 230}, DType::f32, DType::f16};
  for (const cpu::Tiler& tiler : tilers) {
    require_right(Op(product), cpu::dequantizing_kernel(tiler, product, 2));
    require_right(Op(attention), cpu::tiled_attention(tiler, attention.shape, 2));
  }
  const Op head = parse_op("matmul 5x13x520 transpose_b residual b_dtype=f16");
  require_right(head, cpu::streamed_kernel(*head.as<Matmul>(), 2, cpu::dot_portably));
}

TEST_CASE("a decoder's kernels are right across the edges of their blocks") {
  for (const AnyBackend& device : backends()) {
    for (const char* const text :
         {"causal-attention batch=2 heads=9 kv_heads=1 head_size=64 capacity=150 cache_dtype=f16",
          "causal-attention tokens=19 heads=4 kv_heads=1 head_size=6 capacity=130 dtype=bf16",
          "causal-attention tokens=3 heads=2 kv_heads=2 head_size=256 capacity=18",
          "matmul 1x130x264 transpose_b b_dtype=f16", "matmul 8x9x64 transpose_b residual dtype=bf16",
          "matmul 4x3x8 transpose_b dtype=f16 c_dtype=f32", "matmul 2x7x24 transpose_b residual",
          "rope batch=3 tokens=40 heads=4 kv_heads=2 head_size=64 capacity=50 cache_dtype=f16",
          "rms-norm rows=30 channels=600 last_of=2 dtype=f16", "silu-gate rows=9 channels=1500",
          "pick-token batch=3 capacity=4 vocabulary=9001"})
      check_candidates(device, parse_op(text));
  }
}

TEST_CASE("RoPE pairs the two halves of a head, and fills the cache at the position") {
  check_worked("rope heads=1 kv_heads=1 head_size=4 capacity=2",
               {{"qkv", {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}},
                {"rotations", {1, 1, 0, 0, 0, 1, 1, 0}},
                {"position", {1}},
                {"keys", std::vector(8, -1.0)},
                {"values", std::vector(8, -1.0)}},
               {{"q", {-3, 2, 1, 4}},
                {"keys", {-1, -1, -1, -1, -7, 6, 5, 8}},
                {"values", {-1, -1, -1, -1, 9, 10, 11, 12}}});
}

TEST_CASE("attention sees no later token, and nothing beyond the filled cache") {
  const double score = std::log(3) * std::sqrt(2);
  check_worked("causal-attention tokens=2 heads=2 kv_heads=1 head_size=2 capacity=3",
               {{"q", {score, 0, 0, 0, score, 0, 0, 0}},
                {"keys", {0, 0, 1, 0, nan, nan}},
                {"values", {4, 0, 0, 8, nan, nan}},
                {"position", {0}}},
               {{"y", {4, 0, 4, 0, 1, 6, 2, 4}}});
}

TEST_CASE("the small ops of a decoder give worked examples") {
  check_worked("rms-norm rows=1 channels=2 last_of=2 epsilon=1e-20",
               {{"x", {9, 9, 1, 7}}, {"gamma", {5, 10}}}, {{"y", {1, 14}}});
  check_worked("silu-gate rows=1 channels=2", {{"x", {0, std::log(3), 5, 4}}}, {{"y", {0, 3 * std::log(3)}}});
  check_worked("embed-tokens batch=2 capacity=2 vocabulary=3 width=1",
               {{"ids", {0, 2, 0, 1}}, {"position", {1}}, {"table", {5, 6, 7}}}, {{"y", {7, 6}}});
  check_worked("pick-token batch=2 capacity=2 vocabulary=3",
               {{"logits", {-1, 2, 2, 5, nan, 0}}, {"position", {1}}, {"ids", {7, 7, 7, 7}}},
               {{"ids", {7, 1, 7, -1}}});
  check_worked("advance tokens=5", {{"position", {3}}}, {{"position", {8}}});
}

TEST_CASE("a decoder's ops refuse what their layouts cannot hold") {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"int4-matmul 1x24x128", "multiple of 16"},
           {"int4-matmul 1x16x576", "group of 128"},
           {"int4-matmul 1x16x96 group=48", "32, 64, 128 or 256"},
           {"rope heads=5 kv_heads=2 head_size=8 capacity=4", "5 heads cannot share 2"},
           {"rope heads=1 kv_heads=1 head_size=7 capacity=4", "must be even"},
           {"causal-attention tokens=5 heads=1 kv_heads=1 head_size=8 capacity=4", "the capacity is 4"}})
    CHECK_THAT(refusal([&line = text] { return parse_op(line); }), ContainsSubstring(cause));
}

}  // namespace flopwatch::test::decoding
