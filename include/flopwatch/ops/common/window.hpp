#pragma once

// The geometry that convolution and pooling share.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/ops/fields.hpp"

namespace flopwatch {

/// `{3}` is 3 x 3.
struct Size2 {
  Index height = 1;
  Index width = height;

  friend bool operator==(const Size2&, const Size2&) = default;
};

/// `{1}` pads every side by 1, and `{1, 2}` pads rows by 1 and columns by 2. A negative bottom or right
/// crops.
struct Padding {
  Index top = 0;
  Index left = top;
  Index bottom = top;
  Index right = left;

  friend bool operator==(const Padding&, const Padding&) = default;
};

namespace detail {

/// Sides stay within 32 bits, so that no product of two of them overflows.
inline constexpr Index longest_side = (Index{1} << 31) - 1;

inline void require_side(std::string_view name, Index value, Index least) {
  if (value < least || value > longest_side)
    bad_input(name, " is ", value, "; it must be from ", least, " to ", longest_side);
}

inline void require_size(std::string_view name, Size2 size) {
  require_side(concat("the ", name, " height"), size.height, 1);
  require_side(concat("the ", name, " width"), size.width, 1);
}

inline std::string format_size(Size2 size) { return concat(size.height, 'x', size.width); }

constexpr Index dilated(Index kernel, Index dilation) { return ((kernel - 1) * dilation) + 1; }

/// Validates a sliding window, and counts its positions.
inline Size2 window_output(Size2 input, Size2 kernel, Size2 stride, Size2 dilation, Padding padding) {
  require_size("input", input);
  require_size("kernel", kernel);
  require_size("stride", stride);
  require_size("dilation", dilation);
  require_side("the top padding", padding.top, 0);
  require_side("the left padding", padding.left, 0);
  require_side("the bottom padding", padding.bottom, 1 - input.height);
  require_side("the right padding", padding.right, 1 - input.width);
  const Size2 padded{input.height + padding.top + padding.bottom, input.width + padding.left + padding.right};
  const Size2 reach{dilated(kernel.height, dilation.height), dilated(kernel.width, dilation.width)};
  if (reach.height > padded.height || reach.width > padded.width) {
    bad_input("the ", format_size(kernel), " kernel",
              reach == kernel ? "" : concat(", dilated to ", format_size(reach), ","),
              " is larger than the padded ", format_size(padded),
              " input; add padding or use a larger input");
  }
  return {((padded.height - reach.height) / stride.height) + 1,
          ((padded.width - reach.width) / stride.width) + 1};
}

template <>
struct FieldText<Size2> {
  static std::string print(Size2 size) { return format_size(size); }
  static Size2 parse(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, "x");
    if (parts.size() > 2)
      bad_input(in_quotes(text), " is not a size; write HEIGHTxWIDTH, or one number for a square");
    return {parse_number<Index>(parts.front()), parse_number<Index>(parts.back())};
  }
};

template <>
struct FieldText<Padding> {
  static std::string print(Padding p) {
    return p == Padding{p.top} ? concat(p.top) : concat(p.top, ',', p.left, ',', p.bottom, ',', p.right);
  }
  static Padding parse(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, ",");
    const auto side = [&](std::size_t i) { return parse_number<Index>(parts[i]); };
    if (parts.size() == 1) return {side(0)};
    if (parts.size() != 4)
      bad_input(in_quotes(text), " is not a padding; write TOP,LEFT,BOTTOM,RIGHT, or one number");
    return {side(0), side(1), side(2), side(3)};
  }
};

}  // namespace detail
}  // namespace flopwatch
