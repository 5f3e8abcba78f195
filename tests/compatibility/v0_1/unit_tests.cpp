// Unit tests of kernels, and of an op of the user's own.

#include <Eigen/Core>
#include <algorithm>
#include <flopwatch/catch2.hpp>
#include <flopwatch/ops.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fw = flopwatch;

namespace {

void gemm(const fw::Matmul& op, const float* a, const float* b, float* c) {
  std::fill_n(c, op.m * op.n, 0.0F);
  for (fw::Index i = 0; i < op.m; ++i) {
    for (fw::Index p = 0; p < op.k; ++p) {
      for (fw::Index j = 0; j < op.n; ++j) c[(i * op.n) + j] += a[(i * op.k) + p] * b[(p * op.n) + j];
    }
  }
}

struct Twice {
  fw::Index count = 0;
  std::optional<fw::DType> dtype{};
  static constexpr std::string_view kind = "twice";

  [[nodiscard]] fw::Operands operands() const {
    const fw::DType type = dtype.value_or(fw::DType::f32);
    return {{.name = "x", .shape = {count}, .dtype = type, .values = {-2, 2}},
            {.name = "y", .shape = {count}, .dtype = type, .access = fw::Access::write}};
  }
  [[nodiscard]] std::string text() const {
    return "twice " + std::to_string(count) + std::string(fw::name_of(dtype.value_or(fw::DType::f32)));
  }
  void reference(const fw::Arguments& at) const {
    for (fw::Index i = 0; i < count; ++i) at.get<double>("y")[i] = 2 * at.get<double>("x")[i];
  }
};

}  // namespace

TEST_CASE("a kernel on pointers") {
  for (const fw::Matmul& op : fw::awkward_matmuls({.tile = 4, .count = 3, .seed = 2})) {
    const auto kernel = [&](const float* a, const float* b, float* c) { gemm(op, a, b, c); };
    CHECK_THAT(fw::verify<float>(op, kernel, {.seed = 3, .repeats = 1}), fw::Passes());
  }
  const fw::Check idle = fw::verify<float>(fw::Matmul{2, 3, 4}, [](const float*, const float*, float*) {});
  CHECK((!idle.passed && idle.error > 1 && !idle.message.empty()));
  CHECK_THROWS_AS(fw::verify<float>(fw::Matmul{2, 3, 4}, [](const float*) {}), fw::Error);
}

TEST_CASE("a kernel on Eigen's maps, with traits") {
  using Input = Eigen::Map<const Eigen::MatrixXf>;
  const auto product = [](const Input& a, const Input& b, Eigen::Map<Eigen::MatrixXf> c,
                          void* /*workspace*/) { c = a.lazyProduct(b); };
  const fw::UserKernel kernel("mine", product,
                              {.layout = fw::ImageLayout::nhwc,
                               .filter = fw::FilterLayout::ohwi,
                               .algorithm = fw::Algorithm::direct,
                               .workspace_bytes = 64});
  CHECK_THAT(fw::verify<float>(fw::Matmul{.m = 3, .n = 5, .k = 7}, kernel), fw::Passes());
}

TEST_CASE("an op of one's own, and values that are already computed") {
  const auto twice = [](std::span<const float> x, std::span<float> y) {
    std::ranges::transform(x, y.begin(), [](float value) { return value + value; });
  };
  CHECK_THAT(fw::verify<float>(Twice{9}, twice), fw::Passes());
  const std::vector<float> a{1, 2};
  const std::vector<float> c{5};
  CHECK_THAT(fw::verify_values<float>(fw::Matmul{1, 1, 2}, {a, a, c}), fw::Passes());
}

TEST_CASE("ops and their text") {
  const fw::Op matmul(fw::Matmul{.m = 2,
                                 .n = 3,
                                 .k = 4,
                                 .transpose_b = true,
                                 .epilogue = {.bias = true, .activation = fw::Activation::relu}});
  CHECK(fw::parse_op("matmul 2x3x4 transpose_b bias activation=relu dtype=f32") == matmul);
  CHECK((matmul.flops() == 48 && matmul.bytes() == 116 && matmul.as<fw::Matmul>()->k == 4));
  const fw::Conv conv{.batch = 2,
                      .in_channels = 3,
                      .out_channels = 8,
                      .input = {9},
                      .kernel = {3},
                      .stride = {2},
                      .padding = {1},
                      .pass = fw::ConvPass::backward_weights};
  CHECK(fw::parse_op("conv mb2ic3ih9oc8kh3sh2ph1 pass=backward-weights", fw::DType::f16) ==
        fw::Op(conv, fw::dtype_of<fw::Half>));
  CHECK(fw::awkward_convs(fw::ConvPass::backward_data, {.count = 2}).size() == 2);
  CHECK(fw::awkward_pools(fw::Pooling::average, true, {.count = 2}).at(0).backward);
  CHECK(fw::awkward_sizes(8).front() == 1);
}

TEST_CASE("the matchers of speed") {
  CHECK_THAT((fw::Comparison{.speedup = {1, 0.99, 1.01}}), fw::NotSlower(0.02));
  CHECK_THAT((fw::Result{.roofline = fw::Roofline{.fraction = 0.6}}), fw::ReachesRoof(0.5));
}
