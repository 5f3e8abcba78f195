// The descriptors that go to cuBLASLt, read back from the real library. None of it needs a GPU.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "flopwatch/backends/cuda/cublaslt_descriptors.hpp"
#include "flopwatch/backends/cuda_device.hpp"
#include "flopwatch/backends/host.hpp"
#include "flopwatch/verify.hpp"
#include "support/catch.hpp"
#include "support/random_ops.hpp"

namespace flopwatch::test::cuda_descriptors {

using detail::cuda::CublasLtDescriptors;

template <class T, class Descriptor, class Attribute>
T read(cublasStatus_t (*get)(Descriptor, Attribute, void*, std::size_t, std::size_t*), Descriptor descriptor,
       Attribute attribute) {
  T value{};
  std::size_t written = 0;
  REQUIRE(get(descriptor, attribute, static_cast<void*>(&value), sizeof(T), &written) ==
          CUBLAS_STATUS_SUCCESS);
  REQUIRE(written == sizeof(T));
  return value;
}

/// op(X), as cuBLASLt's manual has it: element (r, c) of matrix i is at i x stride + c x ld + r.
class Matrix {
 public:
  Matrix(cublasLtMatrixLayout_t layout, std::int32_t operation)
      : layout_(layout), transposed_(operation == CUBLAS_OP_T) {
    REQUIRE(get<std::int32_t>(CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_COL);
    REQUIRE(leading_ >= stored_rows_);
  }

  [[nodiscard]] Index rows() const { return transposed_ ? stored_columns_ : stored_rows_; }
  [[nodiscard]] Index columns() const { return transposed_ ? stored_rows_ : stored_columns_; }
  [[nodiscard]] Index count() const { return get<std::int32_t>(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT); }
  [[nodiscard]] std::uint32_t type() const { return get<std::uint32_t>(CUBLASLT_MATRIX_LAYOUT_TYPE); }
  [[nodiscard]] Index at(Index i, Index r, Index c) const {
    return (i * stride_) + (transposed_ ? (r * leading_) + c : (c * leading_) + r);
  }

 private:
  template <class T>
  [[nodiscard]] T get(cublasLtMatrixLayoutAttribute_t attribute) const {
    return read<T>(cublasLtMatrixLayoutGetAttribute, layout_, attribute);
  }

  cublasLtMatrixLayout_t layout_;
  bool transposed_;
  Index stored_rows_ = get<Index>(CUBLASLT_MATRIX_LAYOUT_ROWS);
  Index stored_columns_ = get<Index>(CUBLASLT_MATRIX_LAYOUT_COLS);
  Index leading_ = get<Index>(CUBLASLT_MATRIX_LAYOUT_LD);
  Index stride_ = get<Index>(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
};

template <class T>
T product_attribute(const CublasLtDescriptors& all, cublasLtMatmulDescAttributes_t attribute) {
  return read<T>(cublasLtMatmulDescGetAttribute, all.product.get(), attribute);
}

/// D = epilogue(op(A) op(B) + C), from nothing but the descriptors. The bias has a value for each row of D.
void multiply_as_documented(const CublasLtDescriptors& all, const float* a, const float* b, const float* c,
                            float* d) {
  const Matrix left(all.a.get(), product_attribute<std::int32_t>(all, CUBLASLT_MATMUL_DESC_TRANSA));
  const Matrix right(all.b.get(), product_attribute<std::int32_t>(all, CUBLASLT_MATMUL_DESC_TRANSB));
  const Matrix result(all.d.get(), CUBLAS_OP_N);
  REQUIRE((left.rows() == result.rows() && left.columns() == right.rows() &&
           right.columns() == result.columns()));
  REQUIRE((left.count() == result.count() && right.count() == result.count()));
  const auto epilogue = product_attribute<std::uint32_t>(all, CUBLASLT_MATMUL_DESC_EPILOGUE);
  const auto* const bias = product_attribute<const float*>(all, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  const Index count = result.count();
  for (Index line = 0; line < count * result.columns(); ++line) {
    const Index i = line / result.columns();
    const Index column = line % result.columns();
    for (Index row = 0; row < result.rows(); ++row) {
      float sum = c == nullptr ? 0 : c[result.at(i, row, column)];
      for (Index k = 0; k < left.columns(); ++k) sum += a[left.at(i, row, k)] * b[right.at(i, k, column)];
      if ((epilogue & CUBLASLT_EPILOGUE_BIAS) != 0) sum += bias[row];
      d[result.at(i, row, column)] = (epilogue & CUBLASLT_EPILOGUE_RELU) != 0 ? std::max(sum, 0.0F) : sum;
    }
  }
}

TEST_CASE("cuBLASLt's descriptors, multiplied as documented, give the reference's product") {
  RandomOps random(1);
  for (int round = 0; round < 100; ++round) {
    Matmul op = random.matmul();
    op.epilogue = {op.epilogue.bias, op.epilogue.residual && !op.accumulate,
                   round % 2 == 0 ? Activation::relu : Activation::none};
    const CublasLtDescriptors all(op);
    const auto run = [&](const Arguments& arguments) {
      if (all.bias) all.set_bias(arguments.get<void>("bias"));
      multiply_as_documented(all, arguments.get<float>("b"), arguments.get<float>("a"),
                             arguments.get<float>(op.accumulate ? "c" : "residual"),
                             arguments.get<float>("c"));
    };
    const Check check = detail::verify_kernel(Host{}, Op(op), {"documented", run}, {.repeats = 1});
    INFO(check.message);
    CHECK(check.passed);
  }
}

TEST_CASE("cuBLASLt sums in f32, and uses TF32 only when asked") {
  const auto compute_type = [](const Matmul& op) {
    return product_attribute<std::int32_t>(CublasLtDescriptors(op), CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
  };
  CHECK(compute_type({.m = 1, .n = 1, .k = 1}) == CUBLAS_COMPUTE_32F);
  CHECK(compute_type({.m = 1, .n = 1, .k = 1, .math = Math::tf32}) == CUBLAS_COMPUTE_32F_FAST_TF32);
  CHECK(compute_type({.m = 1, .n = 1, .k = 1, .dtype = DType::f16}) == CUBLAS_COMPUTE_32F);

  const CublasLtDescriptors mixed(
      {.m = 1, .n = 1, .k = 1, .dtype = DType::bf16, .b_dtype = DType::f32, .c_dtype = DType::f32});
  CHECK(Matrix(mixed.a.get(), CUBLAS_OP_N).type() == CUDA_R_16BF);
  CHECK(Matrix(mixed.d.get(), CUBLAS_OP_N).type() == CUDA_R_32F);
  CHECK(product_attribute<std::int32_t>(mixed, CUBLASLT_MATMUL_DESC_SCALE_TYPE) == CUDA_R_32F);
  CHECK(read<std::uint64_t>(cublasLtMatmulPreferenceGetAttribute, mixed.preference.get(),
                            CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) == 32U << 20U);
}

TEST_CASE("cuBLASLt is left no epilogue that it would get wrong") {
  const auto epilogue = [](const char* text) {
    return product_attribute<std::uint32_t>(CublasLtDescriptors(*parse_op(text).as<Matmul>()),
                                            CUBLASLT_MATMUL_DESC_EPILOGUE);
  };
  CHECK(epilogue("matmul 1x1x1 bias activation=gelu") == CUBLASLT_EPILOGUE_BIAS);
  CHECK(epilogue("matmul 1x1x1 bias activation=gelu-tanh") == CUBLASLT_EPILOGUE_BIAS);
  CHECK(epilogue("matmul 1x1x1 bias activation=gelu-tanh dtype=f16") == CUBLASLT_EPILOGUE_GELU_BIAS);
  CHECK(epilogue("matmul 1x1x1 activation=gelu-tanh dtype=bf16") == CUBLASLT_EPILOGUE_GELU);
  CHECK(epilogue("matmul 1x1x1 accumulate residual activation=relu") == CUBLASLT_EPILOGUE_DEFAULT);
  CHECK(epilogue("matmul 1x1x1 bias activation=relu c_dtype=f16") == CUBLASLT_EPILOGUE_DEFAULT);
}

TEST_CASE("the peak by an NVIDIA GPU's attributes is the published one") {
  detail::gpu::Chip a100;
  detail::cuda::set_architecture(a100, 80);
  CHECK(a100.flops_per_clock.at("f32") * 108 * 1.41e9 == Approx(19.5e12).epsilon(0.005));
  CHECK(a100.flops_per_clock.at("tf32") * 108 * 1.41e9 == Approx(156e12).epsilon(0.005));
  const auto bf16_per_clock = [](const char* name, int capability) {
    detail::gpu::Chip chip{.name = name};
    detail::cuda::set_architecture(chip, capability);
    CHECK(chip.matrix_types.contains("bf16"));
    return chip.flops_per_clock["bf16"];
  };
  CHECK(bf16_per_clock("NVIDIA GeForce RTX 4090", 89) * 128 * 2.52e9 == Approx(165.2e12).epsilon(0.005));
  CHECK(bf16_per_clock("NVIDIA GeForce RTX 5090", 120) * 170 * 2.407e9 == Approx(209.5e12).epsilon(0.005));
  CHECK(bf16_per_clock("NVIDIA B200", 100) * 148 * 1.86e9 == Approx(2250e12).epsilon(0.005));
  CHECK(bf16_per_clock("NVIDIA L40", 89) == 0);
  CHECK(!detail::nvml::Library("no such library").clock_hertz("0000:01:00.0"));
}

}  // namespace flopwatch::test::cuda_descriptors
