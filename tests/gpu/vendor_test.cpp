// All that surrounds a vendor's library, with a mock in the library's place.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "emulator/backend.hpp"
#include "flopwatch/backends/reference.hpp"
#include "flopwatch/benchmark.hpp"
#include "models/fixtures.hpp"
#include "support/candidates.hpp"
#include "support/random_ops.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::vendor_test {

using detail::gpu::Adding;
using detail::gpu::library_fuses;
using detail::gpu::VendorCall;
using detail::gpu::VendorProducts;
using emulator::Runtime;

enum class Flaw : std::uint8_t { none, absent, declines, refuses_to_run, wrong };

/// What a library would compute, by the reference: one type for both factors, and sums rounded to the output.
template <class Description>
void compute(Description op, DType output, bool activation, const VendorCall& call) {
  op.epilogue = {call.bias != nullptr, call.addend != nullptr,
                 activation ? op.epilogue.activation : Activation::none,
                 call.saved != nullptr ? op.epilogue.derivative : Activation::none};
  if constexpr (std::is_same_v<Description, Matmul>) {
    op.accumulate = false;
    op.b_dtype.reset();
    op.c_dtype = output;
  } else {
    op.weights_dtype.reset();
  }
  const Op plain(op);
  std::vector<float> bias(detail::to_size(plain.operands().back().shape.back()));
  if (call.bias != nullptr) detail::convert(call.bias, output, bias.data(), DType::f32, std::ssize(bias));
  const Kernel kernel = Reference().kernels(plain).front();
  std::vector<std::byte> workspace(detail::to_size(kernel.workspace_bytes));
  Arguments arguments{.operands = &plain.operands(), .workspace = workspace.data()};
  std::size_t next = 0;
  for (const void* const pointer :
       {call.first, call.second, static_cast<const void*>(call.bias != nullptr ? bias.data() : nullptr),
        call.addend, call.saved, static_cast<const void*>(call.output)}) {
    if (pointer != nullptr) arguments.pointers.at(next++) = const_cast<void*>(pointer);
  }
  kernel.run(arguments);
}

DType output_type(const Conv& op) { return op.dtype.value(); }
DType output_type(const Matmul& op) { return detail::gpu::blas_output(op); }
bool fuses_bias(const Conv& op) { return op.epilogue.bias; }
bool fuses_bias(const Matmul& op) {
  return op.epilogue.bias && !op.accumulate && output_type(op) == op.c_dtype.value_or(op.dtype.value());
}

template <class Description>
detail::gpu::VendorLibrary<Description> mock(const char* name, const Runtime::Stream* stream, Flaw flaw) {
  if (flaw == Flaw::absent) return {name};
  return {name, "1.0", [=](const Description& op) {
            if (flaw == Flaw::declines) detail::cannot_run("it dislikes this shape");
            const DType output = output_type(op);
            const bool fuses = fuses_bias(op);
            VendorProducts products;
            for (const Adding adding : {Adding::never, Adding::in_place, Adding::anywhere}) {
              const bool bias = fuses && adding == Adding::anywhere;
              const bool activation = bias && library_fuses(op.epilogue.activation, output);
              const bool derivative = std::is_same_v<Description, Conv> && adding == Adding::anywhere &&
                                      library_fuses(op.epilogue.derivative, output) &&
                                      op.epilogue.activation == Activation::none;
              const auto run = [=](const VendorCall& call) {
                if (flaw == Flaw::refuses_to_run) detail::cannot_run("not supported");
                REQUIRE((call.addend == nullptr || adding == Adding::anywhere ||
                         (adding == Adding::in_place && call.addend == call.output)));
                if (flaw != Flaw::wrong)
                  Runtime::launch(*stream, [=] { compute(op, output, activation, call); });
              };
              products.push_back({detail::concat(name, ' ', products.size()), run, output, 0,
                                  Algorithm::direct, adding, bias, activation, derivative});
            }
            return products;
          }};
}

emulator::Gpu with_mocks(Flaw flaw, bool vendor_only = false) {
  return emulator::make_gpu({.device = 1, .vendor_only = vendor_only}, [=](const Runtime::Stream& stream) {
    return detail::gpu::Vendors{{mock<Matmul>("blas", &stream, flaw)}, mock<Conv>("dnn", &stream, flaw)};
  });
}

const BenchmarkOptions brief{
    .measure = {.max_seconds = 0.01}, .roofline = false, .compare = {.max_seconds = 0.02}};

TEST_CASE("our kernels finish whatever a library leaves of an op") {
  const emulator::Gpu device = with_mocks(Flaw::none, true);
  RandomOps random(4);
  for (int round = 0; round < 12; ++round) {
    const DType dtype = std::array{DType::f32, DType::f16, DType::bf16}.at(detail::to_size(round % 3));
    Matmul matmul = random.matmul();
    if (round % 2 == 0) matmul.b_dtype = DType::f32;
    if (round % 4 == 1) matmul.c_dtype = DType::f32;
    check_candidates(device, Op(matmul, dtype));
    Conv conv = random.conv(static_cast<ConvPass>(round / 4));
    conv.weights_dtype = DType::f32;
    check_candidates(device, Op(conv, dtype));
  }
  check_candidates(device, parse_op("matmul 9x16x8 bias residual activation=relu dtype=f16"));
  check_candidates(device, parse_op("matmul 9x16x8 bias residual activation=gelu-tanh dtype=f16"));
  check_candidates(device, parse_op("conv ic8ih4oc8kh3 pass=backward-data derivative=gelu-tanh dtype=bf16"));
  check_candidates(device, parse_op("matmul 9x16x8 bias accumulate residual c_dtype=f16"));
}

TEST_CASE("a convolution of few channels is right with its pixels folded") {
  const emulator::Gpu device = with_mocks(Flaw::none, true);
  for (const char* const problem : {"mb2ic3ih13oc8kh7sh2ph3", "mb2ic1ih6iw9oc5kh3kw2ph1pw0",
                                    "ic2ih11oc3oh3kh2sh3ph0", "ic3ih12oc4kh5sh4ph2"}) {
    for (const char* const pass : {" bias activation=relu constant_weights weights_dtype=f32 dtype=f16",
                                   " dtype=bf16", " pass=backward-weights weights_dtype=f32 dtype=f16"}) {
      const Op op = parse_op(detail::concat("conv ", problem, pass));
      CHECK_THAT(device.kernels(op).back().name, EndsWith("pixels folded"));
      check_candidates(device, op);
    }
  }
  check_candidates(device, parse_op("conv ic3ih9oc8kh3sh2ph1 weights_dtype=bf16 dtype=f16"));
}

TEST_CASE("a data gradient of one pixel with ReLU's derivative is right as a forward pass") {
  const emulator::Gpu device = with_mocks(Flaw::none, true);
  for (const char* const form : {"residual weights_dtype=f32 dtype=f16", "constant_weights"}) {
    const Op op = parse_op(detail::concat("conv mb2ic20ih3oc8kh1 pass=backward-data derivative=relu ", form));
    CHECK_THAT(device.kernels(op).back().name, EndsWith("transposed"));
    check_candidates(device, op);
  }
}

TEST_CASE("a convolution of one pixel goes to both libraries") {
  const emulator::Gpu device = with_mocks(Flaw::none, true);
  for (const char* const pass :
       {" bias residual activation=relu", " pass=backward-data derivative=relu", " pass=backward-weights"}) {
    const Op op = parse_op(detail::concat("conv mb2ic8ih3oc5kh1 dtype=f16 weights_dtype=f32", pass));
    CHECK(device.kernels(op).size() == 6);
    check_candidates(device, op);
  }
}

TEST_CASE("a library multiplies dequantised weights, and is not needed for them") {
  const emulator::Gpu device = with_mocks(Flaw::none, true);
  for (const char* const text :
       {"int4-matmul 33x16x64 group=32 residual dtype=f16", "int4-matmul 33x16x128"}) {
    CHECK(device.kernels(parse_op(text)).front().name == "blas 0, dequantised");
    check_candidates(device, parse_op(text));
    CHECK(with_mocks(Flaw::absent, true).kernels(parse_op(text)).front().fallback.empty());
  }
}

TEST_CASE("rounding before the epilogue is allowed only to a kernel that declares it") {
  const emulator::Gpu device = with_mocks(Flaw::none, true);
  const Op op = parse_op("matmul 30x32x40 bias dtype=f16");
  Kernel kernel = device.kernels(op).front();
  detail::OpBuffers buffers(device, op);
  CHECK(detail::check_kernel(buffers, kernel, {}).passed);
  kernel.rounds_to.reset();
  CHECK(!detail::check_kernel(buffers, kernel, {}).passed);
}

TEST_CASE("where the vendor cannot serve, our kernel does, and the result says so") {
  const auto [flaw, why] = GENERATE(std::pair{Flaw::absent, "this build has no blas"},
                                    std::pair{Flaw::declines, "blas declined: it dislikes this shape"},
                                    std::pair{Flaw::refuses_to_run, "refused to run: not supported"},
                                    std::pair{Flaw::wrong, "failed its check"});
  const Matmul op{.m = 8, .n = 8, .k = 8};
  const Result result = benchmark<float>(with_mocks(flaw), op, brief);
  CHECK(result.status == Status::ok);
  CHECK(result.fallback);
  CHECK_THAT(result.implementation, StartsWith("flopwatch"));
  CHECK_THAT(detail::join(result.warnings, "\n"), ContainsSubstring(why));
  CHECK_THAT(results_table({&result, 1}), ContainsSubstring("(FALLBACK)"));
  CHECK(result.rejected_kernels.empty() == (flaw != Flaw::wrong));

  const Result model =
      train<float>(with_mocks(flaw), fixtures::small_mlp(), {.batch = 2, .steps = 1, .roofline = false});
  CHECK((model.status == Status::ok && model.fallback && model.implementation == "flopwatch"));
  CHECK(model.rejected_kernels.empty() == (flaw != Flaw::wrong));

  SECTION("but not in a comparison with the vendor") {
    const emulator::Gpu device = with_mocks(flaw);
    const Kernel own = device.kernels(Op(op)).back();
    const Op whole(op);
    const auto run = [&](float* a, float* b, float* c) { own.run({&whole.operands(), {a, b, c}}); };
    const Result versus = benchmark<float>(device, op, run, brief);
    CHECK(versus.status == Status::failed);
    CHECK(!versus.versus);
    CHECK_THAT(versus.reason, StartsWith("there is no baseline"));
    if (flaw == Flaw::wrong) {
      CHECK(benchmark<float>(with_mocks(flaw, true), op, brief).status == Status::failed);
    } else {
      CHECK_THAT(
          refusal([&] { return benchmark<float>(with_mocks(flaw, true), op, brief); }, ErrorKind::cannot_run),
          ContainsSubstring(why));
    }
  }
}

TEST_CASE("a result is no fallback where the vendor serves, or is switched off") {
  const Matmul op{.m = 8, .n = 8, .k = 8};
  const Result served = benchmark<float>(with_mocks(Flaw::none), op, brief);
  CHECK(!served.fallback);
  CHECK(served.libraries.at("blas") == "1.0");
  const Result off = benchmark<float>(emulator::make_gpu(1), op, brief);
  CHECK(!off.fallback);
  CHECK(off.settings.at("vendor") == "false");
}

TEST_CASE("a library's product is a probe of the matrix units' roof") {
  const emulator::Gpu device = emulator::make_gpu({.device = 0}, [](const Runtime::Stream& stream) {
    return detail::gpu::Vendors{{mock<Matmul>("blas", &stream, Flaw::none)}};
  });
  const Op op(PeakFlops{Index{1} << 26, DType::f16});
  const Kernels kernels = device.kernels(op);
  REQUIRE(kernels.size() == 3);
  detail::OpBuffers buffers(device, op);
  buffers.resize_workspace(kernels[1].workspace_bytes);
  detail::BoundKernel(kernels[1], buffers, detail::Placement::apart)();
  CHECK(!buffers.workspace().damage(device));
  CHECK(device.kernels(Op(PeakFlops{1, DType::f32})).size() == 1);
}

}  // namespace flopwatch::test::vendor_test
