#pragma once

// The types of Eigen that a user's kernel or data may have. Whoever uses one has included Eigen, and all
// others are spared the time that it takes to compile.

// NOLINTBEGIN(readability-identifier-naming): Eigen's own names
namespace Eigen {

template <class PlainObjectType, int MapOptions, class StrideType>
class Map;
template <class PlainObjectType, int Options, class StrideType>
class Ref;
template <class Derived>
class DenseBase;
template <int OuterStrideAtCompileTime, int InnerStrideAtCompileTime>
class Stride;
template <int Value>
class InnerStride;
template <int Value>
class OuterStride;

}  // namespace Eigen
// NOLINTEND(readability-identifier-naming)

namespace flopwatch::detail {

/// Eigen's value for a size that is known only at run time.
inline constexpr int eigen_dynamic = -1;

}  // namespace flopwatch::detail
