// The calls that go to hipBLASLt. The real library makes and keeps the descriptors. Its search and its
// product need a GPU, so this program stands in for those two, and multiplies as the header documents.

#include <dlfcn.h>

#include <algorithm>
#include <chrono>  // Before HIP's headers, whose macro __noinline__ breaks this one of g++ 16.
#include <cstddef>
#include <cstdint>
#include <map>

#include "flopwatch/backends/hip/hipblaslt.hpp"
#include "flopwatch/backends/host.hpp"
#include "flopwatch/ops/parse.hpp"
#include "flopwatch/verify.hpp"
#include "support/catch.hpp"
#include "support/random_ops.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::hip_hipblaslt {

using detail::hip::HipblasLtDescriptors;

struct Stored {
  hipDataType type;
  Index rows;
  Index columns;
  Index leading;
};

/// What the library has no call to read back is noted on its way there.
struct Noted {
  std::map<hipblasLtMatrixLayout_t, Stored> layouts;
  std::map<hipblasLtMatmulDesc_t, hipblasComputeType_t> compute_types;
};

Noted& noted() {
  static Noted all;
  return all;
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

template <class T, class Descriptor, class Attribute>
T read(hipblasStatus_t (*get)(Descriptor, Attribute, void*, std::size_t, std::size_t*), Descriptor descriptor,
       Attribute attribute) {
  T value{};
  std::size_t written = 0;
  REQUIRE(get(descriptor, attribute, static_cast<void*>(&value), sizeof(T), &written) ==
          HIPBLAS_STATUS_SUCCESS);
  REQUIRE(written == sizeof(T));
  return value;
}

template <class T>
T attribute_of(hipblasLtMatmulDesc_t product, hipblasLtMatmulDescAttributes_t attribute) {
  return read<T>(hipblasLtMatmulDescGetAttribute, product, attribute);
}

/// op(X), where element (r, c) of matrix i of X is at i x stride + c x ld + r.
struct Matrix {
  Matrix(hipblasLtMatrixLayout_t layout, std::int32_t operation)
      : stored(noted().layouts.at(layout)),
        transposed(operation == HIPBLAS_OP_T),
        count(read<std::int32_t>(hipblasLtMatrixLayoutGetAttribute, layout,
                                 HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT)),
        stride(read<Index>(hipblasLtMatrixLayoutGetAttribute, layout,
                           HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)) {
    REQUIRE(stored.leading >= stored.rows);
  }

  [[nodiscard]] Index rows() const { return transposed ? stored.columns : stored.rows; }
  [[nodiscard]] Index columns() const { return transposed ? stored.rows : stored.columns; }
  [[nodiscard]] Index at(Index i, Index r, Index c) const {
    return (i * stride) + (transposed ? (r * stored.leading) + c : (c * stored.leading) + r);
  }

  Stored stored;
  bool transposed;
  Index count;
  Index stride;
};

}  // namespace flopwatch::test::hip_hipblaslt

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

using namespace flopwatch::test::hip_hipblaslt;

hipblasStatus_t hipblasLtMatrixLayoutCreate(hipblasLtMatrixLayout_t* layout, hipDataType type,
                                            std::uint64_t rows, std::uint64_t columns, std::int64_t leading) {
  const hipblasStatus_t status =
      real<decltype(hipblasLtMatrixLayoutCreate)>(__func__)(layout, type, rows, columns, leading);
  noted().layouts[*layout] = {type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(columns),
                              leading};
  return status;
}

hipblasStatus_t hipblasLtMatmulDescCreate(hipblasLtMatmulDesc_t* product, hipblasComputeType_t compute,
                                          hipDataType scale) {
  REQUIRE(scale == HIP_R_32F);
  const hipblasStatus_t status = real<decltype(hipblasLtMatmulDescCreate)>(__func__)(product, compute, scale);
  noted().compute_types[*product] = compute;
  return status;
}

/// Of its two answers, the first is of no use.
hipblasStatus_t hipblasLtMatmulAlgoGetHeuristic(hipblasLtHandle_t /*handle*/,
                                                hipblasLtMatmulDesc_t /*product*/,
                                                hipblasLtMatrixLayout_t /*a*/, hipblasLtMatrixLayout_t /*b*/,
                                                hipblasLtMatrixLayout_t /*c*/, hipblasLtMatrixLayout_t /*d*/,
                                                hipblasLtMatmulPreference_t /*preference*/, int /*most*/,
                                                hipblasLtMatmulHeuristicResult_t* found, int* count) {
  found[0].state = HIPBLAS_STATUS_NOT_SUPPORTED;
  found[1].algo.data[0] = 42;
  *count = 2;
  return HIPBLAS_STATUS_SUCCESS;
}

/// D = epilogue(alpha op(A) op(B) + beta C), in f32. The bias has a value for each row of D.
hipblasStatus_t hipblasLtMatmul(hipblasLtHandle_t /*handle*/, hipblasLtMatmulDesc_t product,
                                const void* alpha, const void* a, hipblasLtMatrixLayout_t a_layout,
                                const void* b, hipblasLtMatrixLayout_t b_layout, const void* beta,
                                const void* c, hipblasLtMatrixLayout_t c_layout, void* d,
                                hipblasLtMatrixLayout_t d_layout, const hipblasLtMatmulAlgo_t* /*algorithm*/,
                                void* /*workspace*/, std::size_t /*bytes*/, hipStream_t /*stream*/) {
  using flopwatch::Index;
  const auto at = [](const void* floats, Index i) { return static_cast<const float*>(floats)[i]; };
  const Matrix left(a_layout, attribute_of<std::int32_t>(product, HIPBLASLT_MATMUL_DESC_TRANSA));
  const Matrix right(b_layout, attribute_of<std::int32_t>(product, HIPBLASLT_MATMUL_DESC_TRANSB));
  const Matrix result(d_layout, HIPBLAS_OP_N);
  REQUIRE((c != nullptr && c_layout == d_layout));
  REQUIRE((left.rows() == result.rows() && left.columns() == right.rows() &&
           right.columns() == result.columns()));
  REQUIRE((left.count == result.count && right.count == result.count));
  const auto epilogue = attribute_of<std::uint32_t>(product, HIPBLASLT_MATMUL_DESC_EPILOGUE);
  const auto* const bias = attribute_of<const void*>(product, HIPBLASLT_MATMUL_DESC_BIAS_POINTER);
  for (Index line = 0; line < result.count * result.columns(); ++line) {
    const Index i = line / result.columns();
    const Index column = line % result.columns();
    for (Index row = 0; row < result.rows(); ++row) {
      float sum = 0;
      for (Index k = 0; k < left.columns(); ++k)
        sum += at(a, left.at(i, row, k)) * at(b, right.at(i, k, column));
      sum *= at(alpha, 0);
      if (at(beta, 0) != 0) sum += at(beta, 0) * at(c, result.at(i, row, column));
      if ((epilogue & HIPBLASLT_EPILOGUE_BIAS) != 0) sum += at(bias, row);
      if ((epilogue & HIPBLASLT_EPILOGUE_RELU) != 0) sum = std::max(sum, 0.0F);
      static_cast<float*>(d)[result.at(i, row, column)] = sum;
    }
  }
  return HIPBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace flopwatch::test::hip_hipblaslt {

HipblasLtDescriptors described(const char* text) {
  return HipblasLtDescriptors(*parse_op(text).as<Matmul>());
}

TEST_CASE("the calls to hipBLASLt, carried out as documented, give the reference's product") {
  RandomOps random(1);
  for (int round = 0; round < 100; ++round) {
    Matmul op = random.matmul();
    op.epilogue = {op.epilogue.bias, op.epilogue.residual && !op.accumulate,
                   round % 2 == 0 ? Activation::relu : Activation::none};
    const detail::gpu::VendorProducts products = detail::hip::hipblaslt_products({}, nullptr, op);
    REQUIRE(products.size() == 1);
    CHECK(products[0].name == "hipblaslt solution 42, choice 2");
    CHECK((products[0].bias == op.epilogue.bias && products[0].activation == (round % 2 == 0)));
    const auto run = [&](const Arguments& arguments) {
      products[0].run({.first = arguments.get<void>("a"),
                       .second = arguments.get<void>("b"),
                       .addend = arguments.get<void>(op.accumulate ? "c" : "residual"),
                       .bias = arguments.get<void>("bias"),
                       .output = arguments.get<void>("c")});
    };
    const Check check = detail::verify_kernel(Host{}, Op(op), {"documented", run}, {.repeats = 1});
    INFO(check.message);
    CHECK(check.passed);
  }
}

TEST_CASE("hipBLASLt sums in f32, and uses TF32 only when asked") {
  const auto compute_type = [](const char* text) {
    return noted().compute_types.at(described(text).product.get());
  };
  CHECK(compute_type("matmul 1x1x1") == HIPBLAS_COMPUTE_32F);
  CHECK(compute_type("matmul 1x1x1 math=tf32") == HIPBLAS_COMPUTE_32F_FAST_TF32);
  CHECK(compute_type("matmul 1x1x1 dtype=f16") == HIPBLAS_COMPUTE_32F);
}

TEST_CASE("hipBLASLt is told each type, and its workspace") {
  const HipblasLtDescriptors mixed = described("matmul 1x1x1 dtype=bf16 b_dtype=f32 c_dtype=f32");
  CHECK(noted().layouts.at(mixed.a.get()).type == HIP_R_16BF);
  CHECK(noted().layouts.at(mixed.b.get()).type == HIP_R_16BF);
  CHECK(noted().layouts.at(mixed.d.get()).type == HIP_R_32F);
  CHECK(read<std::uint64_t>(hipblasLtMatmulPreferenceGetAttribute, mixed.preference.get(),
                            HIPBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) == 128U << 20U);
  CHECK(attribute_of<hipDataType>(described("matmul 1x1x1 bias dtype=f16").product.get(),
                                  HIPBLASLT_MATMUL_DESC_BIAS_DATA_TYPE) == HIP_R_16F);
}

TEST_CASE("hipBLASLt is left no epilogue that it would get wrong") {
  const auto epilogue = [](const char* text) {
    return attribute_of<std::uint32_t>(described(text).product.get(), HIPBLASLT_MATMUL_DESC_EPILOGUE);
  };
  CHECK(epilogue("matmul 1x1x1 bias activation=gelu") == HIPBLASLT_EPILOGUE_BIAS);
  CHECK(epilogue("matmul 1x1x1 bias activation=gelu-tanh") == HIPBLASLT_EPILOGUE_BIAS);
  CHECK(epilogue("matmul 1x1x1 bias activation=gelu-tanh dtype=f16") == HIPBLASLT_EPILOGUE_GELU_BIAS);
  CHECK(epilogue("matmul 1x1x1 activation=gelu-tanh dtype=bf16") == HIPBLASLT_EPILOGUE_GELU);
  CHECK(epilogue("matmul 1x1x1 accumulate residual activation=relu") == HIPBLASLT_EPILOGUE_DEFAULT);
  CHECK(epilogue("matmul 1x1x1 bias activation=relu c_dtype=f16") == HIPBLASLT_EPILOGUE_DEFAULT);
}

TEST_CASE("what hipBLASLt cannot do is declined, with the reason") {
  CHECK_THAT(refusal([] { return described("matmul 65536x65536x8 batch=2"); }, ErrorKind::cannot_run),
             ContainsSubstring("32 bits"));
  CHECK(refusal([] { detail::hip::require(HIPBLAS_STATUS_ARCH_MISMATCH, "the call"); },
                ErrorKind::cannot_run) == "the call failed with HIPBLAS_STATUS_ARCH_MISMATCH");
}

}  // namespace flopwatch::test::hip_hipblaslt
