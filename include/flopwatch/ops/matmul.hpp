#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/epilogue.hpp"
#include "flopwatch/ops/common/epilogue_reference.hpp"
#include "flopwatch/ops/common/hard_cases.hpp"
#include "flopwatch/ops/common/sizes.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// c[m x n] = a[m x k] b[k x n], row-major, for each of `batch` matrices that follow one another.
///
/// Operands: a, b, [bias], [residual], [saved], c.
struct Matmul {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  Index batch = 1;
  bool transpose_a = false;  ///< a is stored as k x m.
  bool transpose_b = false;  ///< b is stored as n x k.
  Index lda = 0;             ///< Elements from one stored row to the next; 0 is dense.
  Index ldb = 0;
  Index ldc = 0;
  bool accumulate = false;  ///< Adds the old c to the product, before the epilogue.
  Epilogue epilogue{};
  bool broadcast_a = false;  ///< One a serves the whole batch.
  bool broadcast_b = false;
  bool constant_b = false;  ///< b never changes, so packing it is not timed.
  std::optional<DType> dtype{};
  std::optional<DType> b_dtype{};  ///< Unset, it follows `dtype`, as does `c_dtype`.
  std::optional<DType> c_dtype{};
  Math math = Math::ieee;

  using BuiltIn = Matmul;
  static constexpr std::string_view kind = "matmul";

  [[nodiscard]] Operands operands() const {
    detail::require_positive("m", m);
    detail::require_positive("n", n);
    detail::require_positive("k", k);
    detail::require_positive("batch", batch);
    const DType type = detail::float_type(dtype);
    detail::require_math(math, type);
    const Index a_batch = broadcast_a ? 1 : batch;
    const Index b_batch = broadcast_b ? 1 : batch;
    Operands all{{.name = "a",
                  .shape = transpose_a ? Shape{a_batch, k, m} : Shape{a_batch, m, k},
                  .dtype = type,
                  .axes = transpose_a ? "bkm" : "bmk",
                  .pitch = pitch("lda", lda, transpose_a ? m : k)},
                 {.name = "b",
                  .shape = transpose_b ? Shape{b_batch, n, k} : Shape{b_batch, k, n},
                  .dtype = detail::float_type(b_dtype.value_or(type)),
                  .axes = transpose_b ? "bnk" : "bkn",
                  .pitch = pitch("ldb", ldb, transpose_b ? k : n),
                  .constant = constant_b,
                  .weights = true}};
    detail::append_output(all, epilogue,
                          {.name = "c",
                           .shape = {batch, m, n},
                           .dtype = detail::float_type(c_dtype.value_or(type)),
                           .access = accumulate ? Access::update : Access::write,
                           .axes = "bmn",
                           .pitch = pitch("ldc", ldc, n),
                           .terms = k});
    return all;
  }

  [[nodiscard]] Index flops() const { return detail::product({2, batch, m, n, k}); }

  [[nodiscard]] std::string text() const { return op_text(*this); }

  [[nodiscard]] Fields fields() {
    return detail::with_epilogue_fields({{"batch", batch},
                                         {"transpose_a", transpose_a},
                                         {"transpose_b", transpose_b},
                                         {"lda", lda},
                                         {"ldb", ldb},
                                         {"ldc", ldc},
                                         {"accumulate", accumulate}},
                                        epilogue,
                                        {{"broadcast_a", broadcast_a},
                                         {"broadcast_b", broadcast_b},
                                         {"constant_b", constant_b},
                                         {"dtype", dtype},
                                         {"b_dtype", b_dtype},
                                         {"c_dtype", c_dtype},
                                         {"math", math}});
  }

  [[nodiscard]] std::string problem() const { return detail::print_sizes(m, n, k); }
  void set_problem(std::string_view sizes) { detail::parse_sizes(sizes, m, n, k); }

  [[nodiscard]] detail::ProductForm product_form() const {
    const Index b_batch = broadcast_b ? 1 : batch;
    return {epilogue,
            math,
            {transpose_b ? b_batch * n : b_batch, k, transpose_b ? 1 : n},
            n,
            {transpose_b ? k : 1, 1}};
  }

  void set_columns(Index columns) {
    n = columns;
    ldb = ldc = 0;
  }

  /// Halves the batch, or else the longest side if it stays long.
  void halve() {
    Index& other = k > n ? k : n;
    Index& longest = m >= other ? m : other;
    if (batch > 1) {
      batch /= 2;
    } else if (longest >= 512) {
      longest = detail::round_up(longest / 2, 16);
      lda = ldb = ldc = 0;
    }
  }

  void make_constant(std::string_view operand) { constant_b = constant_b || operand == "b"; }

  [[nodiscard]] HardCases hard_cases() const { return detail::product_cases("a", epilogue, k); }

  void slice(Slicer& slicer) {
    lda = ldb = ldc = 0;
    slicer.cut({{'b', &batch, 3}, {'m', &m, 8}, {'n', &n, 8}}, k);
  }

  /// Cuts the sums into stretches. Each piece has the whole output.
  template <std::invocable<const Matmul&, const detail::PieceBoxes&> Visitor>
  void for_each_piece(const detail::Box& window, Index most_elements, const Visitor& visit) const {
    Matmul piece = *this;
    piece.epilogue = {};
    piece.accumulate = false;
    const Index at_once = std::max<Index>(most_elements / 8 / batch / (m + n), 1);
    for (Index first = 0; first < k; first += at_once) {
      piece.k = std::min(at_once, k - first);
      const detail::IndexRange terms{first, piece.k};
      const detail::IndexRange rows{0, m};
      const detail::IndexRange columns{0, n};
      visit(piece,
            {{{{0, broadcast_a ? 1 : batch}, transpose_a ? terms : rows, transpose_a ? rows : terms},
              {{0, broadcast_b ? 1 : batch}, transpose_b ? columns : terms, transpose_b ? terms : columns},
              window}});
    }
  }

  template <class S = double>
  void reference(const Arguments& arguments, detail::MultiplyAdd<S> multiply = detail::multiply_add) const;

 private:
  static Index pitch(std::string_view name, Index leading, Index width) {
    if (leading != 0 && leading < width) {
      detail::bad_input(name, " is ", leading, ", but a stored row has ", width,
                        " elements; use at least that, or 0 for dense rows");
    }
    return leading == width ? 0 : leading;
  }
};

namespace detail {

/// Element (i, r, c) of a batch of matrices lies at i x batch + r x row + c x column.
struct MatrixStrides {
  Index batch = 0;
  Index row = 0;
  Index column = 0;
};

inline MatrixStrides matrix_strides(Index rows, Index columns, Index leading, bool transposed,
                                    bool broadcast) {
  const Index pitch = std::max(leading, transposed ? rows : columns);
  const Index batch = broadcast ? 0 : pitch * (transposed ? columns : rows);
  return transposed ? MatrixStrides{batch, 1, pitch} : MatrixStrides{batch, pitch, 1};
}

inline MatrixStrides a_strides(const Matmul& op) {
  return matrix_strides(op.m, op.k, op.lda, op.transpose_a, op.broadcast_a);
}
inline MatrixStrides b_strides(const Matmul& op) {
  return matrix_strides(op.k, op.n, op.ldb, op.transpose_b, op.broadcast_b);
}
inline MatrixStrides c_strides(const Matmul& op) { return matrix_strides(op.m, op.n, op.ldc, false, false); }

}  // namespace detail

template <class S>
void Matmul::reference(const Arguments& arguments, detail::MultiplyAdd<S> multiply) const {
  detail::with_epilogue<S>(epilogue, arguments, [&] {
    for (Index i = 0; i < batch; ++i) {
      const auto view = [&](std::string_view name, detail::MatrixStrides strides) {
        return detail::MatrixView<S>{arguments.get<S>(name) + (i * strides.batch), strides.row,
                                     strides.column};
      };
      multiply(m, n, k, view("a", detail::a_strides(*this)), view("b", detail::b_strides(*this)),
               view("c", detail::c_strides(*this)));
    }
  });
}

}  // namespace flopwatch
