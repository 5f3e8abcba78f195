// The oracle judges all else, so here it meets answers that were found without it.

#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/verify.hpp"
#include "support/naive.hpp"
#include "support/random_ops.hpp"
#include "support/run_op.hpp"

namespace flopwatch::test::oracle {

NamedValues in_double(const std::string& text, const NamedValues& inputs) {
  const Op op = parse_op(text, DType::f64);
  const AnyBackend device = reference_backend();
  return run_kernel(device, op, device.kernels(op).front(), inputs);
}

/// The slope of the dot product of `output` with `weights`, against each element of `input`.
std::vector<double> slopes(const std::string& text, const NamedValues& values, std::string_view input,
                           std::string_view output, const std::vector<double>& weights) {
  constexpr double step = 1e-6;
  std::vector<double> result(values.at(input).size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    for (const double sign : {-1.0, 1.0}) {
      NamedValues moved = values;
      moved[input][i] += sign * step;
      const std::vector<double> y = in_double(text, moved).at(output);
      for (std::size_t j = 0; j < y.size(); ++j) result[i] += sign * weights[j] * y[j] / (2 * step);
    }
  }
  return result;
}

TEST_CASE("the oracle's products agree with their definitions") {
  RandomOps random(3);
  for (int round = 0; round < 40; ++round) {
    Matmul matmul = round == 0 ? Matmul{.m = 515, .n = 2, .k = 520} : random.matmul();
    matmul.epilogue = {};
    const Check product = verify<double>(
        matmul, [&](const double* a, const double* b, double* c) { naive_matmul(matmul, a, b, c); });
    INFO(matmul.text() << ": " << product.message);
    CHECK(product.passed);

    Conv conv = random.conv(static_cast<ConvPass>(round % 3));
    conv.epilogue = {};
    const Check convolution =
        verify<double>(conv, [&](const double* a, const double* b, double* c) { naive_conv(conv, a, b, c); });
    INFO(conv.text() << ": " << convolution.message);
    CHECK(convolution.passed);
  }
}

TEST_CASE("worked example: products and the order of their epilogue") {
  check_worked("matmul 2x2x3", {{"a", {1, 2, 3, 4, 5, 6}}, {"b", {7, 8, 9, 10, 11, 12}}},
               {{"c", {58, 64, 139, 154}}});
  // 2b + c + bias + residual is 4, -2 and 10. relu6 cuts that, and the slopes are 3/4, 1 and 3/4.
  check_worked("matmul 1x3x1 accumulate bias residual activation=relu6 derivative=tanh",
               {{"a", {2}},
                {"b", {1, -2, 3}},
                {"c", {1, 1, 1}},
                {"bias", {3, 0, 1}},
                {"residual", {-2, 1, 2}},
                {"saved", {0.5, 0, -0.5}}},
               {{"c", {3, 0, 4.5}}});
  check_worked("conv mb1ic1ih3oc1oh2kh2sh2ph1",
               {{"x", {1, 2, 3, 4, 5, 6, 7, 8, 9}}, {"w", {1, 10, 100, 1000}}},
               {{"y", {1000, 3200, 7040, 9865}}});
}

TEST_CASE("worked example: pooling, with ties and padding") {
  const std::string row = "pool channels=1 input=1x4 kernel=1x3 stride=1x2 padding=0,1,0,1 ";
  const NamedValues x{{"x", {-3, -3, -1, -2}}};
  check_worked(row, x, {{"y", {-3, -1}}});
  check_worked(row + "mode=average", x, {{"y", {-2, -2}}});
  check_worked(row + "mode=average-inside", x, {{"y", {-3, -2}}});
  check_worked(row + "backward", {{"x", {-3, -3, -1, -2}}, {"dy", {6, 12}}}, {{"dx", {6, 0, 12, 0}}});
  check_worked(row + "backward mode=average", {{"dy", {6, 12}}}, {{"dx", {2, 6, 4, 4}}});
  check_worked(row + "backward mode=average-inside", {{"dy", {6, 12}}}, {{"dx", {3, 7, 4, 4}}});
  check_worked("pool channels=2 input=2 kernel=2", {{"x", {1, 8, 2, 7, 4, 6, 3, 5}}}, {{"y", {4, 8}}});
}

TEST_CASE("worked example: batch norm, its folding and the bias gradient") {
  // The mean is 4 and the variance 3, or 4 if unbiased.
  check_worked("batch-norm rows=4 channels=1 training epsilon=1 momentum=0.25 residual activation=relu",
               {{"x", {1, 5, 5, 5}},
                {"gamma", {4}},
                {"beta", {1}},
                {"residual", {0, 1, 2, -1}},
                {"running_mean", {8}},
                {"running_variance", {12}}},
               {{"y", {0, 4, 5, 2}},
                {"mean", {4}},
                {"inverse_deviation", {0.5}},
                {"running_mean", {7}},
                {"running_variance", {10}}});
  NamedValues learnt{
      {"gamma", {4, 3}}, {"beta", {1, 0}}, {"running_mean", {2, -1}}, {"running_variance", {3, 8}}};
  NamedValues folded = learnt;
  learnt["x"] = {5, 5};
  check_worked("batch-norm rows=1 channels=2 epsilon=1", learnt, {{"y", {7, 6}}});
  folded["w"] = {1, 2, 3, 4};
  folded["bias"] = {5, 5};
  check_worked("fold-batch-norm channels=2 width=2 bias epsilon=1", folded,
               {{"folded_w", {2, 4, 3, 4}}, {"folded_bias", {7, 6}}});
  check_worked("bias-gradient rows=3 channels=2", {{"dy", {1, 2, 3, 4, 5, 6}}}, {{"dbias", {9, 12}}});
}

TEST_CASE("batch norm's backward pass is the slope of its forward pass") {
  const std::string forward = "batch-norm rows=4 channels=2 training";
  const NamedValues values{{"x", {1, -2, 0.5, 3, 2, 1, -1, 0}},
                           {"gamma", {1.5, -0.5}},
                           {"beta", {1, 2}},
                           {"running_mean", {0, 0}},
                           {"running_variance", {1, 1}}};
  const std::vector<double> dy{0.3, -1, 2, 0.5, -0.7, 1, 0.1, 2};
  NamedValues saved = in_double(forward, values);
  check_worked("batch-norm-backward rows=4 channels=2",
               {{"x", saved["x"]},
                {"dy", dy},
                {"gamma", saved["gamma"]},
                {"mean", saved["mean"]},
                {"inverse_deviation", saved["inverse_deviation"]}},
               {{"dx", slopes(forward, values, "x", "y", dy)},
                {"dgamma", slopes(forward, values, "gamma", "y", dy)},
                {"dbeta", slopes(forward, values, "beta", "y", dy)}});
}

TEST_CASE("worked example: activations, whose backward passes are their slopes") {
  const NamedValues x{{"x", {-1, 2, 7}}};
  const std::vector<double> dy{2, -3, 1};
  const NamedValues answers{{"none", {-1, 2, 7}},
                            {"relu", {0, 2, 7}},
                            {"relu6", {0, 2, 6}},
                            {"sigmoid", {0.2689414, 0.8807971, 0.9990889}},
                            {"tanh", {-0.7615942, 0.9640276, 0.9999983}},
                            {"gelu", {-0.1586553, 1.9544997, 7}},
                            {"silu", {-0.2689414, 1.7615942, 6.9936226}},
                            {"gelu-tanh", {-0.1588080, 1.9545977, 7}}};
  for (const auto& [name, y] : answers) {
    const std::string rest = detail::concat(" count=3 activation=", name);
    check_worked("activate" + rest, x, {{"y", y}});
    check_worked("add" + rest, {{"a", {1, 1, 1}}, {"b", {-2, 1, 6}}}, {{"y", y}});
    const bool input = saves_input(detail::parse_enum<Activation>(name));
    check_worked("activate-backward" + rest, {{"dy", dy}, {"saved", input ? x.at("x") : y}},
                 {{"dx", slopes("activate" + rest, x, "x", "y", dy)}});
  }
}

TEST_CASE("worked example: losses, whose scale reaches only the gradient") {
  // The probabilities are 1/4 and 3/4, then 1/2 and 1/2.
  check_worked("softmax-cross-entropy rows=2 classes=2",
               {{"x", {0, std::log(3.0), 1e20, 1e20}}, {"labels", {0, 1}}, {"scale", {8}}},
               {{"loss", {std::log(8.0) / 2}}, {"dx", {-3, 3, 2, -2}}});
  check_worked("mean-absolute-error count=4", {{"x", {1, 2, 3, 4}}, {"labels", {3, 2, 0, 3}}, {"scale", {8}}},
               {{"loss", {1.5}}, {"dx", {-2, 0, 2, 2}}});
}

TEST_CASE("worked example: optimizers") {
  check_worked("sgd count=1", {{"gradient", {2}}, {"learning_rate", {0.25}}, {"parameters", {4}}},
               {{"parameters", {3.5}}});
  check_worked("sgd count=1 momentum=0.5 weight_decay=0.25",
               {{"gradient", {2}}, {"learning_rate", {0.25}}, {"parameters", {4}}, {"velocity", {10}}},
               {{"velocity", {8}}, {"parameters", {2}}});
  // The gradient becomes 3, the corrections are 3/4 and 7/16, and so the step is 2 x 4 / (4 + 1).
  check_worked("adam count=1 beta1=0.5 beta2=0.75 epsilon=1 weight_decay=0.25",
               {{"gradient", {2}},
                {"learning_rate", {2}},
                {"parameters", {4}},
                {"first_moment", {3}},
                {"second_moment", {19.0 / 3}},
                {"steps", {1}}},
               {{"first_moment", {3}}, {"second_moment", {7}}, {"steps", {2}}, {"parameters", {2.4}}});
}

}  // namespace flopwatch::test::oracle
