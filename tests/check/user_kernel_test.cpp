#include "flopwatch/check/user_kernel.hpp"
#include "flopwatch/check/pattern.hpp"
#include "flopwatch/system/address_sanitizer.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <set>
#include <span>
#include <vector>

#include "flopwatch/verify.hpp"
#include "support/catch.hpp"
#include "support/naive.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::user_kernel {

/// Any pass of a convolution, in any layout, straight from its definition.
struct NaiveConv {
  Conv op;
  ImageLayout layout = ImageLayout::nhwc;
  FilterLayout filter = FilterLayout::ohwi;

  [[nodiscard]] Index pixel(Size2 size, Index channels, std::array<Index, 4> at) const {
    const auto [n, h, w, c] = at;
    if (layout == ImageLayout::nchw) return (((((n * channels) + c) * size.height) + h) * size.width) + w;
    return (((((n * size.height) + h) * size.width) + w) * channels) + c;
  }

  [[nodiscard]] Index weight(Index o, Index r, Index s, Index j) const {
    const Index in = op.in_channels / op.groups;
    const Index tap = (r * op.kernel.width) + s;
    const Index taps = op.kernel.height * op.kernel.width;
    if (filter == FilterLayout::oihw) return (((o * in) + j) * taps) + tap;
    return filter == FilterLayout::hwio ? (((tap * in) + j) * op.out_channels) + o
                                        : (((o * taps) + tap) * in) + j;
  }

  void operator()(const float* first, const float* second, float* result) const {
    std::fill_n(result, element_count(op.operands().back().shape), 0.0F);
    const Size2 out = op.output();
    const Index in = op.in_channels / op.groups;
    for (Index place = 0; place < op.batch * out.height * out.width * op.out_channels; ++place) {
      const std::vector<Index> at =
          detail::indices_at({.shape = {op.batch, out.height, out.width, op.out_channels}}, place);
      const Index y = pixel(out, op.out_channels, {at[0], at[1], at[2], at[3]});
      for (Index term = 0; term < op.kernel.height * op.kernel.width * in; ++term) {
        const Index r = term / in / op.kernel.width;
        const Index s = term / in % op.kernel.width;
        const Index row = (at[1] * op.stride.height) - op.padding.top + (r * op.dilation.height);
        const Index column = (at[2] * op.stride.width) - op.padding.left + (s * op.dilation.width);
        if (row < 0 || row >= op.input.height || column < 0 || column >= op.input.width) continue;
        const Index x =
            pixel(op.input, op.in_channels,
                  {at[0], row, column, (at[3] / (op.out_channels / op.groups) * in) + (term % in)});
        const Index w = weight(at[3], r, s, term % in);
        if (op.pass == ConvPass::forward) result[y] += first[x] * second[w];
        if (op.pass == ConvPass::backward_data) result[x] += first[y] * second[w];
        if (op.pass == ConvPass::backward_weights) result[w] += first[x] * second[y];
      }
    }
  }
};

TEST_CASE("each pass of a convolution is checked in each layout, on awkward shapes, whole and sliced") {
  const ConvPass pass = GENERATE(ConvPass::forward, ConvPass::backward_data, ConvPass::backward_weights);
  Index number = 0;
  for (const Conv& op : awkward_convs(pass, {.tile = 2, .count = 12, .dilation = true})) {
    const auto layout = static_cast<ImageLayout>(number % 2);
    const auto filter = static_cast<FilterLayout>(number++ % 3);
    for (const Index budget : {Index{1} << 30, Index{1}}) {
      const UserKernel kernel(NaiveConv{op, layout, filter}, {.layout = layout, .filter = filter});
      CHECK(verify<float>(op, kernel, {.budget = budget, .repeats = 1}).message.empty());
    }
  }
}

constexpr Conv small{.batch = 2, .in_channels = 3, .out_channels = 4, .input = {5, 6}, .kernel = {3}};

TEST_CASE("a kernel in another layout than it names fails, and elements keep their logical names") {
  const NaiveConv nchw{small, ImageLayout::nchw, FilterLayout::oihw};
  CHECK_FALSE(verify<float>(small, nchw).passed);
  CHECK_FALSE(verify<float>(small, UserKernel(nchw, {.layout = ImageLayout::nchw})).passed);
  const auto spoilt = [&](const float* x, const float* w, float* y) {
    nchw(x, w, y);
    y[nchw.pixel(small.output(), 4, {1, 2, 0, 3})] += 1;
  };
  CHECK_THAT(
      verify<float>(small, UserKernel(spoilt, {.layout = ImageLayout::nchw, .filter = FilterLayout::oihw}))
          .message,
      StartsWith("y[n=1, h=2, w=0, o=3] is"));
}

TEST_CASE("an op on rows and channels is NCHW once it knows its images") {
  const BiasGradient op{.rows = 12, .channels = 5};
  const auto kernel = [](const float* dy, float* dbias) {
    std::fill_n(dbias, 5, 0.0F);
    for (Index i = 0; i < 60; ++i) dbias[i / 4 % 5] += dy[i];
  };
  CHECK(verify<float>(op, UserKernel(kernel, {.layout = ImageLayout::nchw, .images = 3})).message.empty());
  CHECK_FALSE(verify<float>(op, kernel).passed);
  CHECK_THAT(refusal([&] { return verify<float>(op, UserKernel(kernel, {.layout = ImageLayout::nchw})); }),
             ContainsSubstring("`images`"));
}

/// F(2, 3) along the width, whose transforms divide by numbers that are no powers of two.
void winograd(const float* x, const float* w, float* y) {
  const std::array<float, 4> u{w[0] / 9, (w[0] + (3 * w[1]) + (9 * w[2])) / 18,
                               (w[0] - (3 * w[1]) + (9 * w[2])) / 18, w[2]};
  for (Index i = 0; i < 40; i += 2) {
    const float* const d = x + i;
    const std::array<float, 4> m{u[0] * ((9 * d[0]) - d[2]), u[1] * (d[2] + (3 * d[1])),
                                 u[2] * (d[2] - (3 * d[1])), u[3] * (d[3] - (9 * d[1]))};
    y[i] = m[0] + m[1] + m[2];
    y[i + 1] = (3 * (m[1] - m[2])) + m[3];
  }
}

TEST_CASE("a Winograd kernel passes once it is declared, and a wrong one still fails") {
  const Conv op{.in_channels = 1, .out_channels = 1, .input = {1, 42}, .kernel = {1, 3}};
  CHECK_FALSE(verify<float>(op, winograd).passed);
  CHECK(verify<float>(op, UserKernel(winograd, {.algorithm = Algorithm::winograd})).message.empty());
  const auto wrong = [](const float* x, const float* w, float* y) {
    winograd(x, w, y);
    y[7] += 0.001F;
  };
  CHECK_FALSE(verify<float>(op, UserKernel(wrong, {.algorithm = Algorithm::winograd})).passed);
}

TEST_CASE("a kernel may take spans and Eigen matrices") {
  using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  const Matmul padded{.m = 3, .n = 5, .k = 4, .lda = 6, .ldc = 7};
  const auto by_spans = [&](std::span<const float> a, std::span<const float> b, std::span<float> c) {
    CHECK(std::array{a.size(), b.size(), c.size()} == std::array<std::size_t, 3>{16, 20, 19});
    naive_matmul(padded, a.data(), b.data(), c.data());
  };
  CHECK(verify<float>(padded, by_spans).message.empty());
  const auto mixed = [](const Eigen::Ref<const Rows>& a, const Eigen::Map<const Eigen::MatrixXf>& b,
                        Eigen::Ref<Rows> c) { c = a.lazyProduct(b); };
  CHECK(verify<float>(padded, mixed).message.empty());
  CHECK_THAT(refusal([&] { return verify<float>(Matmul{.m = 3, .n = 5, .k = 4, .ldb = 6}, mixed); }),
             ContainsSubstring("b has a leading dimension"));
  const auto vectors = [](const Eigen::Map<const Eigen::VectorXf>& a,
                          const Eigen::Map<const Eigen::Vector3f>& b,
                          Eigen::Map<Eigen::ArrayXf> y) { y = a + b; };
  CHECK(verify<float>(Add{.count = 3}, vectors).message.empty());
  CHECK_THAT(refusal([&] { return verify<float>(Add{.count = 4}, vectors); }),
             ContainsSubstring("fixed size"));
}

TEST_CASE("a kernel may pack its weights and take workspace") {
  const Matmul op{.m = 3, .n = 5, .k = 4, .constant_b = GENERATE(false, true)};
  const auto widen = [](const void* b, void* packed) {
    std::copy_n(static_cast<const float*>(b), 20, static_cast<double*>(packed));
  };
  Index scratch_floats = 20;
  const auto function = [&](const float* a, const double* b, float* c, void* workspace) {
    auto* const narrow = static_cast<float*>(workspace);
    for (Index i = 0; i < scratch_floats; ++i) narrow[i] = static_cast<float>(b[i % 20]);
    naive_matmul(op, a, narrow, c);
  };
  const UserKernel kernel(function, {.workspace_bytes = 80, .packing = Packing{"b", 160, widen}});
  CHECK(verify<float>(op, kernel).message.empty());
  scratch_floats = 21;
  // AddressSanitizer would end the program at a stray access, before the guards are read.
  if (!detail::under_address_sanitizer()) {
    CHECK_THAT(verify<float>(op, kernel).message, StartsWith("it wrote past the end of its workspace"));
  }

  scratch_floats = 20;
  if (!detail::under_address_sanitizer()) {
    CHECK_THAT(
        verify<float>(op, UserKernel(function, {.workspace_bytes = 80, .packing = Packing{"b", 152, widen}}))
            .message,
        StartsWith("it wrote past the end of the packed operand"));
  }

  const auto plain = [](const float*, const float*, float*) {};
  const auto refused = [&](const KernelTraits& traits) {
    return refusal([&] { return verify<float>(op, UserKernel(plain, traits)); });
  };
  CHECK_THAT(refused({.workspace_bytes = 8}), EndsWith("f32* c, void* workspace)"));
  CHECK_THAT(refused({.packing = Packing{"w", 8, widen}}), ContainsSubstring("no operand"));
  CHECK_THAT(refused({.packing = Packing{"c", 8, widen}}), ContainsSubstring("c is an output"));
  CHECK_THAT(refused({.accumulator = DType::i32}), ContainsSubstring("i32"));
}

TEST_CASE("sums in double may be of products in float") {
  const auto kernel = [](const float* a, const float* b, float* c) {
    for (Index j = 0; j < 200; ++j) {
      double sum = 0;
      for (Index p = 0; p < 50; ++p) sum += static_cast<double>(a[p] * b[(p * 200) + j]);
      c[j] = static_cast<float>(sum);
    }
  };
  CHECK(verify<float>(Matmul{.m = 1, .n = 200, .k = 50}, UserKernel(kernel, {.accumulator = DType::f64}))
            .message.empty());
}

struct Shrink {
  std::optional<DType> dtype{};
  static constexpr std::string_view kind = "shrink";

  [[nodiscard]] static Operands operands() { return {{"x", {9}}, {"y", {9}, DType::f32, Access::write}}; }
  [[nodiscard]] static std::string text() { return "shrink"; }
  static void reference(const Arguments& at) {
    std::transform(at.get<double>("x"), at.get<double>("x") + 9, at.get<double>("y"),
                   [](double x) { return 1e-9 * x; });
  }
};

TEST_CASE("an op of the user's is judged at the size of its own outputs") {
  const auto by = [](float factor) {
    return [=](const float* x, float* y) {
      std::transform(x, x + 9, y, [=](float value) { return factor * value; });
    };
  };
  CHECK(verify<float>(Shrink{}, by(1e-9F)).message.empty());
  CHECK_THAT(verify<float>(Shrink{}, by(1.0001e-9F)).message, ContainsSubstring("`terms`"));
}

TEST_CASE("values that are already computed are checked where they lie") {
  const Matmul op{.m = 4, .n = 3, .k = 500};
  const Eigen::MatrixXf whole = Eigen::MatrixXf::NullaryExpr(
      6, 500, [](Index i, Index j) { return 1 + std::sin(static_cast<float>((7 * i) + j)); });
  const auto a = whole.topRows(4);
  const std::vector<float> b(1500, 0.1F);
  Eigen::MatrixXf c = (0.1F * a.rowwise().sum()).replicate(1, 3);
  const Check check = verify_values<float>(op, {a, b, c});
  CHECK(check.message.empty());
  CHECK(check.elements == 12);
  c(3, 1) *= 1.001F;
  CHECK_THAT(verify_values<float>(op, {a, std::span(b), c}).message, StartsWith("c[b=0, m=3, n=1] is"));
  CHECK_THAT(refusal([&] { return verify_values<float>(op, {whole, b, c}); }),
             ContainsSubstring("a has 6x500 elements"));
  CHECK_THAT(refusal([&] { return verify_values<double>(op, {a, b, c}); }),
             ContainsSubstring("a holds f32, not f64"));
  CHECK_THAT(refusal([&] { return verify_values<float>(op, {a, b}); }), ContainsSubstring("3 operands"));
}

TEST_CASE("awkward shapes are valid, have every awkward size, and keep to what is switched on") {
  CHECK(awkward_sizes(16) == std::vector<Index>{1, 2, 3, 7, 15, 16, 17, 31, 32, 33, 37});
  CHECK(awkward_sizes(1) == std::vector<Index>{1, 2, 3, 5, 7});
  refusal([] { return awkward_sizes(0); });
  const auto seed = GENERATE(1U, 2U, 3U);
  std::set<Index> widths;
  for (const Matmul& op : awkward_matmuls({.count = 12, .seed = seed})) {
    widths.insert(op.n);
    CHECK(op.text() == Matmul{.m = op.m, .n = op.n, .k = op.k}.text());
  }
  CHECK(std::ranges::equal(widths, awkward_sizes()));
  for (const Matmul& op :
       awkward_matmuls({.seed = seed, .transposes = true, .leading_dimensions = true, .batched = true}))
    CHECK_NOTHROW(Op(op));
  for (const Pool& op : awkward_pools(Pooling::max, true, {.seed = seed})) CHECK_NOTHROW(Op(op));
  const std::vector<Conv> convs = awkward_convs(ConvPass::forward, {.seed = seed});
  CHECK(std::ranges::any_of(convs,
                            [](const Conv& op) { return op.groups > 1 && op.groups == op.in_channels; }));
  CHECK(std::ranges::any_of(convs, [](const Conv& op) { return op.stride.width > op.kernel.width; }));
  for (const Conv& op : awkward_convs(ConvPass::forward,
                                      {.seed = seed, .strides = false, .padding = false, .groups = false})) {
    CHECK_NOTHROW(Op(op));
    CHECK((op.groups == 1 && op.stride == Size2{1} && op.padding == Padding{} && op.dilation == Size2{1}));
  }
}

}  // namespace flopwatch::test::user_kernel
