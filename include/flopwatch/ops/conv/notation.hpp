#pragma once

// A convolution's sizes in benchdnn's notation, such as mb32ic64ih56oc64kh3ph1.
// There, dilation counts from 0, and the trailing padding follows from the output size.

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/ops/common/window.hpp"

namespace flopwatch::detail {

/// Everything about the height, or about the width.
struct ConvAxis {
  Index input = 0;
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index before = 0;
  Index after = 0;

  /// Absent where the sizes are out of range or the kernel does not fit, since invalid ops print too.
  [[nodiscard]] std::optional<Index> output(Index trailing) const {
    const bool in_range = std::min({input, kernel, stride, dilation}) >= 1 &&
                          std::min(before, trailing) >= -longest_side &&
                          std::max({input, kernel, stride, dilation, before, trailing}) <= longest_side;
    if (!in_range) return std::nullopt;
    const Index room = input + before + trailing - dilated(kernel, dilation);
    return room < 0 ? std::nullopt : std::optional((room / stride) + 1);
  }

  friend bool operator==(const ConvAxis&, const ConvAxis&) = default;
};

/// The output size, where equal padding on both sides would not give it.
inline std::optional<Index> stated_output(const ConvAxis& axis) {
  const std::optional<Index> output = axis.output(axis.after);
  return output == axis.output(axis.before) ? std::nullopt : output;
}

/// The share of one axis's taps that fall on the input.
inline double share_inside(const ConvAxis& axis, Index outputs) {
  double inside = 0;
  for (Index tap = 0; tap < axis.kernel; ++tap) {
    const Index origin = (tap * axis.dilation) - axis.before;
    const Index first = divide_up(std::max<Index>(-origin, 0), axis.stride);
    const Index end = divide_up(std::max<Index>(axis.input - origin, 0), axis.stride);
    inside += static_cast<double>(std::max<Index>(std::min(end, outputs) - first, 0));
  }
  return inside / static_cast<double>(outputs) / static_cast<double>(axis.kernel);
}

/// The height, then the width.
template <class Convolution>
std::array<ConvAxis, 2> conv_axes(const Convolution& op) {
  return {{{op.input.height, op.kernel.height, op.stride.height, op.dilation.height, op.padding.top,
            op.padding.bottom},
           {op.input.width, op.kernel.width, op.stride.width, op.dilation.width, op.padding.left,
            op.padding.right}}};
}

template <class Convolution>
std::string print_conv_problem(const Convolution& op) {
  std::array<ConvAxis, 2> axes = conv_axes(op);
  const std::array<std::optional<Index>, 2> outputs{stated_output(axes[0]), stated_output(axes[1])};
  axes[0].after = axes[1].after = 0;
  const bool square = axes[0] == axes[1] && outputs[0] == outputs[1];
  const auto key = [&](char letter, const auto& value_of) {
    std::string text;
    for (std::size_t i = 0; i < (square ? 1U : 2U); ++i) {
      if (const std::optional<Index> value = value_of(i)) text += concat(letter, i == 0 ? 'h' : 'w', *value);
    }
    return text;
  };
  const auto when = [](bool needed, Index value) { return needed ? std::optional(value) : std::nullopt; };
  return concat(
      op.groups == 1 ? "" : concat('g', op.groups), "mb", op.batch, "ic", op.in_channels,
      key('i', [&](std::size_t i) { return axes[i].input; }), "oc", op.out_channels,
      key('o', [&](std::size_t i) { return outputs[i]; }),
      key('k', [&](std::size_t i) { return axes[i].kernel; }),
      key('s', [&](std::size_t i) { return when(axes[i].stride != 1, axes[i].stride); }),
      key('p', [&](std::size_t i) { return when(axes[i].before != 0 || outputs[i], axes[i].before); }),
      key('d', [&](std::size_t i) {
        return when(axes[i].dilation != 1, std::max(axes[i].dilation, -longest_side) - 1);
      }));
}

class ConvKeys {
 public:
  explicit ConvKeys(std::string_view text) {
    constexpr std::array<std::string_view, 16> known{"g",  "mb", "ic", "oc", "ih", "iw", "oh", "ow",
                                                     "kh", "kw", "sh", "sw", "ph", "pw", "dh", "dw"};
    while (!text.empty() && text.front() != 'n') {  // What follows an `n` is a name.
      if (text.front() == '_') {
        text.remove_prefix(1);
        continue;
      }
      const std::string_view key = text.substr(0, text.find_first_of("-0123456789"));
      if (key.size() == 2 && key[1] == 'd')
        bad_input(in_quotes(key), " is a depth, and only 2-D convolutions run");
      if (std::ranges::find(known, key) == known.end()) {
        bad_input(in_quotes(key.empty() ? text : key),
                  " is not a key; write sizes like mb32ic64ih56oc64kh3ph1, with ", join(known, ", "));
      }
      text.remove_prefix(key.size());
      const std::string_view digits = text.substr(0, text.find_first_not_of("-0123456789"));
      text.remove_prefix(digits.size());
      if (digits.empty()) bad_input(key, " needs a number after it");
      if (!values_.emplace(key, parse_number<Index>(digits)).second) bad_input(key, " is given twice");
    }
  }

  [[nodiscard]] std::optional<Index> find(std::string_view key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] Index required(std::string_view key) const {
    const std::optional<Index> value = find(key);
    if (!value) bad_input(key, " is missing");
    return *value;
  }

  [[nodiscard]] bool has_axis(char letter) const {
    return std::ranges::any_of(values_, [&](const auto& entry) { return entry.first.back() == letter; });
  }

  [[nodiscard]] ConvAxis axis(char letter) const {
    const auto side = [&](char key, std::optional<Index> fallback, Index least) {
      const std::string name = concat(key, letter);
      const Index value = fallback ? find(name).value_or(*fallback) : required(name);
      require_side(name, value, least);
      return value;
    };
    ConvAxis axis{side('i', {}, 1), side('k', {}, 1), side('s', 1, 1), side('d', 0, 0) + 1, side('p', 0, 0)};
    axis.after = axis.before;
    if (!find(concat('o', letter))) return axis;
    const Index output = side('o', {}, 1);
    const Index total = ((output - 1) * axis.stride) - axis.input + dilated(axis.kernel, axis.dilation);
    if (!find(concat('p', letter))) axis.before = std::max(total / 2, Index{0});
    // Any trailing padding that gives this output will do, but an op may not crop away its whole input.
    const Index tightest = total - axis.before;
    axis.after = tightest;
    for (const Index after : {std::max(tightest, 1 - axis.input), axis.before}) {
      if (axis.output(after) == output) axis.after = after;
    }
    return axis;
  }

 private:
  std::map<std::string_view, Index> values_;
};

/// Sets the sizes of `op`. With `h` keys alone the problem is square, and with `w` keys alone it is one row.
template <class Convolution>
void parse_conv_problem(std::string_view text, Convolution& op) {
  const ConvKeys keys(text);
  op.batch = keys.find("mb").value_or(2);
  op.groups = keys.find("g").value_or(1);
  op.in_channels = keys.required("ic");
  op.out_channels = keys.required("oc");
  const bool one_row = keys.has_axis('w') && !keys.has_axis('h');
  const ConvAxis h = one_row ? ConvAxis{.input = 1} : keys.axis('h');
  const ConvAxis w = keys.has_axis('w') ? keys.axis('w') : h;
  op.input = {h.input, w.input};
  op.kernel = {h.kernel, w.kernel};
  op.stride = {h.stride, w.stride};
  op.dilation = {h.dilation, w.dilation};
  op.padding = {h.before, w.before, h.after, w.after};
}

}  // namespace flopwatch::detail
