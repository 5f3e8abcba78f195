// The descriptors that go to MIOpen, read back from the real library. None of it needs a GPU.

#include <array>
#include <chrono>  // Before HIP's headers, whose macro __noinline__ breaks this one of g++ 16.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "flopwatch/backends/hip/miopen_descriptors.hpp"
#include "flopwatch/check/awkward.hpp"
#include "flopwatch/ops.hpp"
#include "flopwatch/ops/parse.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::hip_miopen {

using detail::hip::MiopenDescriptors;

MiopenDescriptors described(const char* text) { return MiopenDescriptors(*parse_op(text).as<Conv>()); }

/// The sizes in our order, if the strides are those of that order.
Shape channels_last(miopenTensorDescriptor_t tensor, miopenDataType_t wanted) {
  miopenDataType_t type{};
  std::array<int, 4> sizes{};
  std::array<int, 4> strides{};
  REQUIRE(miopenGetTensorDescriptor(tensor, &type, sizes.data(), strides.data()) == miopenStatusSuccess);
  CHECK(type == wanted);
  CHECK(strides == std::array{sizes[1] * sizes[2] * sizes[3], 1, sizes[1] * sizes[3], sizes[1]});
  return {sizes[0], sizes[2], sizes[3], sizes[1]};
}

void check_descriptors(const Conv& op, miopenDataType_t type) {
  INFO(op.text());
  const MiopenDescriptors all(op);
  const std::map<miopenTensorArgumentId_t, Shape> shapes{
      {miopenTensorConvolutionX, channels_last(all.x.get(), type)},
      {miopenTensorConvolutionW, channels_last(all.w.get(), type)},
      {miopenTensorConvolutionY, channels_last(all.y.get(), type)}};
  // Each buffer here is its own shape.
  const Operands operands = op.operands();
  std::array given{operands[0].shape, operands[1].shape, operands.back().shape};
  for (const miopenTensorArgument_t& tensor :
       all.arguments({.first = given.data(), .second = &given[1], .output = &given[2]}))
    CHECK(*static_cast<const Shape*>(tensor.buffer) == shapes.at(tensor.id));

  // MIOpen's own arithmetic, which takes in the groups, padding, strides and dilation.
  std::array<int, 4> y{};
  REQUIRE(miopenGetConvolutionForwardOutputDim(all.conv.get(), all.x.get(), all.w.get(), y.data(), &y[3],
                                               &y[1], &y[2]) == miopenStatusSuccess);
  CHECK(Shape{y[0], y[1], y[2], y[3]} == shapes.at(miopenTensorConvolutionY));

  std::array<int, 6> window{};
  miopenConvolutionMode_t mode{};
  REQUIRE(miopenGetConvolutionDescriptor(all.conv.get(), &mode, window.data(), &window[1], &window[2],
                                         &window[3], &window[4], &window[5]) == miopenStatusSuccess);
  CHECK(mode == miopenConvolution);
  CHECK(Shape{window[0], window[1], window[2], window[3], window[4], window[5]} ==
        Shape{op.padding.top, op.padding.left, op.stride.height, op.stride.width, op.dilation.height,
              op.dilation.width});
}

TEST_CASE("MIOpen sees the tensors and the window that the op has, in each pass") {
  const ConvPass pass = GENERATE(ConvPass::forward, ConvPass::backward_data, ConvPass::backward_weights);
  for (Conv op : awkward_convs(pass, {.count = 60, .dilation = true})) {
    for (const auto& [dtype, type] :
         {std::pair{DType::f32, miopenFloat}, {DType::f16, miopenHalf}, {DType::bf16, miopenBFloat16}}) {
      op.dtype = dtype;
      check_descriptors(op, type);
    }
  }
}

TEST_CASE("what MIOpen cannot describe is declined") {
  const auto reason = [](const char* text) {
    return refusal([&] { return described(text); }, ErrorKind::cannot_run);
  };
  CHECK_THAT(reason("conv ic8ih8oc8oh4kh3sh2ph0"), ContainsSubstring("both sides"));
  CHECK_THAT(reason("conv mb4096ic64ih128oc8kh3"), ContainsSubstring("32 bits"));
}

TEST_CASE("MIOpen does not multiply f16 as bf16") {
  int value = -1;
  REQUIRE(miopenGetConvolutionAttribute(described("conv ic8ih8oc8kh3 dtype=f16").conv.get(),
                                        MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL,
                                        &value) == miopenStatusSuccess);
  CHECK(value == 0);
}

TEST_CASE("a MIOpen that has TF32 uses it only when asked") {
  // The attributes of such a release.
  enum class Newer : std::uint8_t {
    MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL = 0,  // NOLINT(readability-identifier-naming)
    MIOPEN_CONVOLUTION_ATTRIB_MATH_TYPE = 3,      // NOLINT(readability-identifier-naming)
  };
  CHECK(detail::hip::miopen_attributes<Newer>(Math::ieee).back() == std::pair{Newer{3}, 1});
  CHECK(detail::hip::miopen_attributes<Newer>(Math::tf32).back() == std::pair{Newer{3}, 0});
}

#if MIOPEN_VERSION_MAJOR * 100 + MIOPEN_VERSION_MINOR >= 304
TEST_CASE("MIOpen searches all of its kernels, unless the user has chosen a mode") {
  const auto mode = [] {
    miopenConvolutionFindMode_t chosen = miopenConvolutionFindModeFast;
    REQUIRE(miopenGetConvolutionFindMode(described("conv ic8ih8oc8kh3").conv.get(), &chosen) ==
            miopenStatusSuccess);
    return chosen;
  };
  // NOLINTBEGIN(concurrency-mt-unsafe): this program has one thread.
  ::setenv("MIOPEN_FIND_MODE", "DYNAMIC_HYBRID", 1);
  CHECK(mode() != miopenConvolutionFindModeNormal);
  ::unsetenv("MIOPEN_FIND_MODE");
  // NOLINTEND(concurrency-mt-unsafe)
  CHECK(mode() == miopenConvolutionFindModeNormal);
}
#endif

TEST_CASE("of MIOpen's direct kernels, only its reference is ignored") {
  using detail::hip::miopen_method;
  // The three lie between a Winograd solver and a GEMM.
  CHECK(miopen_method(84).value().algorithm == Algorithm::winograd);
  CHECK(miopen_method(88).value().name == "gemm");
  for (const std::uint64_t solver : {85U, 86U, 87U}) {
    miopenConvAlgorithm_t algorithm{};
    REQUIRE(miopenGetSolverIdConvAlgorithm(solver, &algorithm) == miopenStatusSuccess);
    CHECK(algorithm == miopenConvolutionAlgoDirect);
    CHECK(!miopen_method(solver));
  }
  CHECK(miopen_method(1).value().name == "direct");  // ConvAsm3x3U
}

}  // namespace flopwatch::test::hip_miopen
