#pragma once

// The types in which a user's kernel may take an operand. None copies it.

#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <type_traits>

#include "flopwatch/check/eigen_types.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch::detail {

/// What is known of a parameter from its type.
struct ParameterFacts {
  std::optional<DType> dtype{};  ///< Absent for void*.
  bool is_const = false;
  bool column_major = false;
  bool needs_dense_rows = false;
  Index rows = eigen_dynamic;  ///< Of a matrix of fixed size.
  Index columns = eigen_dynamic;
  bool is_vector = false;
  bool is_pointer = false;
};

/// Has `facts`, and `make(pointer, operand)`.
template <class P>
struct ParameterOf;

template <Element T>
struct ParameterOf<T*> {
  static constexpr ParameterFacts facts{
      .dtype = dtype_of<T>, .is_const = std::is_const_v<T>, .is_pointer = true};
  static T* make(void* pointer, const Operand* /*operand*/) { return static_cast<T*>(pointer); }
};

template <class T>
  requires std::is_void_v<T>
struct ParameterOf<T*> {
  static constexpr ParameterFacts facts{.is_const = std::is_const_v<T>, .is_pointer = true};
  static T* make(void* pointer, const Operand* /*operand*/) { return pointer; }
};

template <Element T>
struct ParameterOf<std::span<T>> {
  static constexpr ParameterFacts facts{dtype_of<T>, std::is_const_v<T>};
  static std::span<T> make(void* pointer, const Operand* operand) {
    return {static_cast<T*>(pointer), to_size(stored_elements(*operand))};
  }
};

/// The operand as a matrix has its last axis for columns, and all others for rows.
inline Index matrix_columns(const Operand& operand) {
  return operand.shape.empty() ? 1 : operand.shape.back();
}
inline Index matrix_rows(const Operand& operand) {
  return element_count(operand.shape) / matrix_columns(operand);
}

template <class Matrix, class Stride, bool Strided>
struct EigenParameter {
  using Scalar = typename Matrix::Scalar;
  static constexpr bool is_vector = Matrix::IsVectorAtCompileTime != 0;
  static constexpr bool strided = Strided && !is_vector;
  static constexpr ParameterFacts facts{
      dtype_of<Scalar>, std::is_const_v<Matrix>,   !is_vector && Matrix::IsRowMajor == 0,
      !strided,         Matrix::RowsAtCompileTime, Matrix::ColsAtCompileTime,
      is_vector};

  static auto make(void* pointer, const Operand* operand) {
    auto* const data = static_cast<Scalar*>(pointer);
    const Index rows = matrix_rows(*operand);
    const Index columns = matrix_columns(*operand);
    if constexpr (is_vector) {
      return Eigen::Map<Matrix, 0, Stride>(data, rows * columns);
    } else if constexpr (strided) {
      const Index outer = Matrix::IsRowMajor != 0 ? std::max(columns, operand->pitch) : rows;
      return Eigen::Map<Matrix, 0, Stride>(data, rows, columns, Stride(outer));
    } else {
      return Eigen::Map<Matrix, 0, Stride>(data, rows, columns);
    }
  }
};

template <class Matrix>
struct ParameterOf<Eigen::Map<Matrix, 0, Eigen::Stride<0, 0>>>
    : EigenParameter<Matrix, Eigen::Stride<0, 0>, false> {};

template <class Matrix>
struct ParameterOf<Eigen::Ref<Matrix, 0, Eigen::InnerStride<1>>>
    : EigenParameter<Matrix, Eigen::InnerStride<1>, false> {};

template <class Matrix>
struct ParameterOf<Eigen::Ref<Matrix, 0, Eigen::OuterStride<eigen_dynamic>>>
    : EigenParameter<Matrix, Eigen::OuterStride<eigen_dynamic>, true> {};

template <class P>
concept KernelParameter = requires { ParameterOf<std::remove_cvref_t<P>>::facts; };

/// Throws if the parameter's type cannot hold the operand's shape.
inline void require_fitting_shape(const ParameterFacts& facts, const Operand& operand) {
  if (facts.needs_dense_rows && operand.pitch != 0)
    bad_input(operand.name,
              " has a leading dimension; take it as a row-major Eigen::Ref, a span or a pointer");
  const Index rows = matrix_rows(operand);
  const Index columns = matrix_columns(operand);
  const auto fits = [](Index fixed, Index size) { return fixed == eigen_dynamic || fixed == size; };
  if (facts.is_vector ? fits(facts.rows * facts.columns, rows * columns)
                      : fits(facts.rows, rows) && fits(facts.columns, columns))
    return;
  bad_input(operand.name, " is ", rows, 'x', columns, ", which the fixed size of its Eigen type is not");
}

}  // namespace flopwatch::detail
