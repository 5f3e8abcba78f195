#pragma once

// Where each element of an operand lies in memory, for a kernel that may want its axes in another order.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/ops/op.hpp"

namespace flopwatch {

enum class ImageLayout : std::uint8_t { nhwc, nchw };

/// Output channels, kernel height, kernel width and the input channels of a group, outermost first.
enum class FilterLayout : std::uint8_t { ohwi, oihw, hwio };

namespace detail {

/// An element's number counts through the operand's own shape, row-major and without gaps.
class Storage {
 public:
  /// As the op describes it.
  explicit Storage(const Operand& operand) : extents_(operand.shape), strides_(extents_.size()) {
    Index stride = 1;
    for (std::size_t axis = extents_.size(); axis-- > 0;) {
      strides_[axis] = stride;
      stride *= axis + 1 == extents_.size() ? std::max(extents_[axis], operand.pitch) : extents_[axis];
    }
    width_ = operand.pitch == 0 ? 0 : operand.shape.back();
    pitch_ = operand.pitch;
  }

  /// Dense, with the axes of `extents` in this `order`, outermost first.
  Storage(Shape extents, const std::vector<std::size_t>& order)
      : extents_(std::move(extents)), strides_(extents_.size()), reordered_(true) {
    Index stride = 1;
    for (std::size_t i = order.size(); i-- > 0;) {
      strides_[order[i]] = stride;
      stride *= extents_[order[i]];
    }
  }

  [[nodiscard]] bool is_reordered() const { return reordered_; }

  [[nodiscard]] Index offset_of(Index number) const {
    if (!reordered_) return width_ == 0 ? number : (number / width_ * pitch_) + (number % width_);
    Index offset = 0;
    for (std::size_t axis = extents_.size(); axis-- > 0; number /= extents_[axis])
      offset += number % extents_[axis] * strides_[axis];
    return offset;
  }

  /// Replaces each number by its element's offset.
  void to_offsets(std::vector<Index>& numbers) const {
    if (!reordered_ && width_ == 0) return;
    for (Index& number : numbers) number = offset_of(number);
  }

  /// Where the element at `offset` would lie if the operand were stored as the op describes it.
  [[nodiscard]] Index described_offset(Index offset) const {
    if (!reordered_) return offset;
    Index number = 0;
    for (std::size_t axis = 0; axis < extents_.size(); ++axis)
      number = (number * extents_[axis]) + (offset / strides_[axis] % extents_[axis]);
    return number;
  }

  /// The inverse of offset_of. Absent in a gap between rows.
  [[nodiscard]] std::optional<Index> number_at(Index offset) const {
    if (width_ == 0) return described_offset(offset);
    if (offset % pitch_ >= width_) return std::nullopt;
    return (offset / pitch_ * width_) + (offset % pitch_);
  }

 private:
  Shape extents_;
  std::vector<Index> strides_;
  bool reordered_ = false;
  Index width_ = 0;
  Index pitch_ = 0;
};

using Storages = std::vector<Storage>;

inline Storages described_storages(const Op& op) { return {op.operands().begin(), op.operands().end()}; }

/// `images` cuts the rows of a batch norm's [rows, channels] into images and pixels.
inline Storage storage_in(const Operand& operand, ImageLayout layout, FilterLayout filter, Index images) {
  if (operand.axes == "orsj" && filter == FilterLayout::oihw) return {operand.shape, {0, 3, 1, 2}};
  if (operand.axes == "orsj" && filter == FilterLayout::hwio) return {operand.shape, {1, 2, 3, 0}};
  const bool is_image = operand.shape.size() == 4 && operand.axes.starts_with("nhw");
  if (layout == ImageLayout::nhwc || (!is_image && operand.axes != "rc")) return Storage(operand);
  if (operand.pitch != 0) bad_input(operand.name, " has a pitch, so it cannot be NCHW");
  if (is_image) return {operand.shape, {0, 3, 1, 2}};
  if (images < 1 || operand.shape[0] % images != 0) {
    bad_input("for NCHW, set the kernel's `images` to a number that divides the ", operand.shape[0],
              " rows of ", operand.name);
  }
  return {{images, operand.shape[0] / images, operand.shape[1]}, {0, 2, 1}};
}

/// The operand as a matrix whose columns are its last axis, stored column by column.
inline Storage column_major(const Operand& operand) {
  if (operand.pitch != 0)
    bad_input(operand.name, " has a leading dimension, so its matrix must be row-major");
  const Index width = operand.shape.empty() ? 1 : operand.shape.back();
  return {{element_count(operand.shape) / width, width}, {1, 0}};
}

}  // namespace detail
}  // namespace flopwatch
