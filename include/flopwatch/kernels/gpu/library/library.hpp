#pragma once

// What an adapter for a vendor's library gives, and what the adapters share. This file is plain C++.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "flopwatch/device/kernel.hpp"
#include "flopwatch/ops/conv.hpp"
#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/ops/products.hpp"

namespace flopwatch::detail::gpu {

/// output = activation(first x second + addend + bias) x derivative(saved), as far as the product says that
/// it goes.
struct VendorCall {
  const void* first = nullptr;  ///< Both factors have the op's `dtype`, and are in the op's order.
  const void* second = nullptr;
  const void* addend = nullptr;  ///< Null for none. It and the next two have the output's type.
  const void* bias = nullptr;
  const void* saved = nullptr;
  void* output = nullptr;
  void* workspace = nullptr;
};

enum class Adding : std::uint8_t { never, in_place, anywhere };

/// One algorithm of a library for one op. Our kernels do the rest of the epilogue.
struct VendorProduct {
  std::string name{};
  std::function<void(const VendorCall&)> run{};
  DType output = DType::f32;
  Index workspace_bytes = 0;
  Algorithm algorithm = Algorithm::direct;
  Adding adding = Adding::never;
  bool bias = false;        ///< This and the next two need the op's own type of output, and its addend added.
  bool activation = false;  ///< It applies the activation that the op names.
  bool derivative = false;
  std::string maker{};  ///< The library, in lower case.
};

using VendorProducts = std::vector<VendorProduct>;

template <class Description>
struct VendorLibrary {
  std::string name{};
  std::string version{};
  /// Empty if this build lacks the library. It throws cannot_run, with the reason, for an op that it
  /// declines.
  std::function<VendorProducts(const Description&)> products{};
};

struct Vendors {
  std::vector<VendorLibrary<Matmul>> matmul{};  ///< The candidates of all of them compete.
  VendorLibrary<Conv> conv{};
};

/// Owns a vendor's handle or descriptor.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// A library's handle is made at its first use: that takes long, and a failure is then a reason to fall back.
template <class Make>
auto made_once(Make make) {
  using Handle = decltype(make());
  return [make, made = std::make_shared<Handle>()] { return *made ? *made : *made = make(); };
}

inline int vendor_int(Index value) {
  if (value > std::numeric_limits<int>::max())
    cannot_run("its sizes have 32 bits, and ", value, " needs more");
  return static_cast<int>(value);
}

/// One matrix of a BLAS call, as it is stored.
struct BlasMatrix {
  Index rows = 0;
  Index columns = 0;
  Index leading = 0;
  Index stride = 0;
  bool transposed = false;
};

/// A row-major matrix is its own transpose in column-major order. So c = a b becomes c' = b' a', where BLAS's
/// first factor is our second, and its rows are our columns, as its bias needs.
struct BlasProblem {
  explicit BlasProblem(const Matmul& op)
      : first(seen(op.k, op.n, b_strides(op), op.transpose_b, op.ldb)),
        second(seen(op.m, op.k, a_strides(op), op.transpose_a, op.lda)),
        output(seen(op.m, op.n, c_strides(op), false, op.ldc)) {}

  BlasMatrix first;
  BlasMatrix second;
  BlasMatrix output;

 private:
  static BlasMatrix seen(Index rows, Index columns, MatrixStrides strides, bool transposed, Index leading) {
    const Index width = transposed ? rows : columns;
    return {width, transposed ? columns : rows, std::max(leading, width), strides.batch, transposed};
  }
};

/// The libraries take 16-bit factors to their own type or to f32.
inline DType blas_output(const Matmul& op) {
  const DType type = float_type(op.dtype);
  return op.c_dtype.value_or(type) == type ? type : DType::f32;
}

/// Whether a library is asked to apply an activation to an output of this type. None of them states the error
/// of its tanh, and a GPU's instruction for it has 11 bits, so GELU is left to them only in 16 bits.
constexpr bool library_fuses(Activation activation, DType output) {
  return activation == Activation::relu || (activation == Activation::gelu_tanh && size_of(output) == 2);
}

/// What a BLAS library with epilogues does of a matmul's. Their GELU is the tanh form.
struct BlasEpilogue {
  explicit BlasEpilogue(const Matmul& op)
      : output(blas_output(op)),
        finishes(output == op.c_dtype.value_or(float_type(op.dtype))),
        bias(finishes && op.epilogue.bias),
        activation(finishes && library_fuses(op.epilogue.activation, output) &&
                           !(op.accumulate && op.epilogue.residual)
                       ? op.epilogue.activation
                       : Activation::none) {}

  DType output;
  bool finishes;  ///< The output is the op's own, so the library may go on to the epilogue.
  bool bias;      ///< It has the output's type.
  Activation activation;
};

/// MIOpen pads both sides alike, and counts a tensor's elements in 32 bits.
inline void require_plain_conv(const Conv& op) {
  const auto axes = conv_axes(op);
  if (stated_output(axes[0]) || stated_output(axes[1])) cannot_run("it pads both sides of an image alike");
  for (const Operand& operand : op.operands()) vendor_int(element_count(operand.shape));
}

/// More is seldom faster, and would take the room of a larger batch.
inline Index most_workspace_bytes(const Conv& op) { return std::max(Index{256} << 20, 4 * Op(op).bytes()); }

}  // namespace flopwatch::detail::gpu
