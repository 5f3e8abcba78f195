#pragma once

// Where each row of a GatherProblem reads and writes, and which of its taps fall on padding.

#include <algorithm>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "flopwatch/kernels/cpu/gemm/gather_problem.hpp"
#include "flopwatch/kernels/cpu/threads.hpp"

namespace flopwatch::detail::cpu {

/// The taps of one axis that fall inside the input.
struct TapRange {
  std::int32_t begin;
  std::int32_t end;

  [[nodiscard]] bool holds(std::int32_t tap) const { return tap >= begin && tap < end; }
};

struct GatherRow {
  Index a;  ///< The offset for a tap whose `input` is 0 on both axes.
  Index c;
  TapRange y;
  TapRange x;
};

class GatherRows {
 public:
  explicit GatherRows(const GatherProblem& problem) : y_(ranges(problem.y)), x_(ranges(problem.x)) {}

  /// Describes the rows from `first` on. Those that touch no padding come first. The others are grouped by
  /// the taps that they lack, so that whole tiles can skip those taps.
  void describe(const GatherProblem& problem, Index first, std::span<GatherRow> rows) const {
    const GatherAxis& height = problem.y;
    const GatherAxis& width = problem.x;
    Index x = first % width.positions;
    Index y = first / width.positions % height.positions;
    Index image = first / width.positions / height.positions;
    auto inner = rows.begin();
    auto border = rows.end();
    while (inner != border) {
      const GatherRow row{
          (image * problem.image.a) + (y * height.step * height.a_stride) + (x * width.step * width.a_stride),
          problem.c_origin + (image * problem.image.c) + (y * height.c_stride) + (x * width.c_stride),
          y_[to_size(y)], x_[to_size(x)]};
      const bool whole = row.y.end - row.y.begin == std::ssize(height.taps) &&
                         row.x.end - row.x.begin == std::ssize(width.taps);
      *(whole ? inner++ : --border) = row;
      if (++x < width.positions) continue;
      x = 0;
      if (++y < height.positions) continue;
      y = 0;
      ++image;
    }
    std::ranges::sort(border, rows.end(), {}, [](const GatherRow& row) {
      return std::tuple(row.y.begin, row.y.end, row.x.begin, row.x.end, row.c);
    });
  }

 private:
  static std::vector<TapRange> ranges(const GatherAxis& axis) {
    std::vector<TapRange> all;
    for (Index position = 0; position < axis.positions; ++position) {
      const auto taps_before = [&](Index coordinate) {
        const auto tap =
            std::ranges::lower_bound(axis.taps, coordinate - (position * axis.step), {}, &Tap::input);
        return static_cast<std::int32_t>(tap - axis.taps.begin());
      };
      all.push_back({taps_before(0), taps_before(axis.input_extent)});
    }
    return all;
  }

  std::vector<TapRange> y_;
  std::vector<TapRange> x_;
};

}  // namespace flopwatch::detail::cpu
