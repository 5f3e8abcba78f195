#pragma once

#include <initializer_list>

#include "flopwatch/core/shape.hpp"

namespace flopwatch {

/// An axis along which an op's outputs do not depend on each other.
struct SliceAxis {
  char letter = ' ';        ///< As in the operands' `axes`.
  Index* extent = nullptr;  ///< The member of the description that holds its length.
  Index least = 1;          ///< How many indices a slice keeps at least.
};

/// An axis that runs over two others, as channels do over the groups and the channels within one.
struct NestedAxis {
  char outer = ' ';
  char inner = ' ';
  Index inner_extent = 1;
};

/// What an op's `slice` member gets. With it, the check compares a large op on some indices of its axes, and
/// works out the reference in parts of a bounded size.
class Slicer {
 public:
  /// Sets each extent to the number of indices that are taken. `cost` is about how many multiply-adds the
  /// reference takes for one index of each axis; an element that is only moved counts as 16. Call it once,
  /// with all of the axes.
  virtual void cut(std::initializer_list<SliceAxis> axes, Index cost) = 0;
  /// Says that the operands' axis `letter` is made of two others.
  virtual void nest(char letter, NestedAxis parts) = 0;

 protected:
  Slicer() = default;
  Slicer(const Slicer&) = default;
  Slicer& operator=(const Slicer&) = default;
  Slicer(Slicer&&) = default;
  Slicer& operator=(Slicer&&) = default;
  ~Slicer() = default;
};

}  // namespace flopwatch
