#pragma once

// The order in which a depthwise convolution goes through its images: row by row, up to nine taps at a time.
// A tap on padding reads zeros.

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>
#include <vector>

#include "flopwatch/kernels/cpu/gemm/gather_problem.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"

namespace flopwatch::detail::cpu::depthwise {

FLOPWATCH_BEGIN_VECTOR_CODE

inline constexpr Index most_taps = 9;

/// Pixels of one row for which the same taps fall on padding.
struct Run {
  std::array<const float*, most_taps> inputs{};
  Index input_step = 0;
  Index output = 0;  ///< The offset of the first.
  Index output_step = 0;
  Index pixels = 0;
  Index channels = 0;
  Index taps = 0;
  Index weights = 0;  ///< The offset of these taps' weights, which are [channels / lanes, most_taps, lanes].
  bool is_first = false;  ///< No other taps have been added yet.
};

/// Cuts the rows of a pass's output into runs. For the weight gradient, that output is dy.
class Walk {
 public:
  explicit Walk(Conv op)
      : channels_(op.groups),
        size_(op.pass == ConvPass::backward_data ? op.input : op.output()),
        phases_across_(op.pass == ConvPass::backward_data ? std::min(op.stride.width, op.input.width) : 1),
        zeros_(to_size(product({op.input.width + ((op.output().width + 1) * op.stride.width), channels_}))) {
    if (op.pass == ConvPass::backward_weights) op.pass = ConvPass::forward;
    for (GatherProblem& problem : gather_problems(op)) {
      std::vector<std::pair<Tap, Tap>> taps;
      for (const Tap& down : problem.y.taps) {
        for (const Tap& across : problem.x.taps) taps.emplace_back(down, across);
      }
      const Index groups = std::max<Index>(divide_up(std::ssize(taps), most_taps), 1);
      std::vector<Index> cuts = cuts_of(problem.x);
      phases_.push_back({std::move(problem), std::move(taps), std::move(cuts), weight_floats_, groups});
      weight_floats_ += groups * group_floats();
    }
  }

  [[nodiscard]] Index height() const { return size_.height; }
  [[nodiscard]] Index row_floats() const { return size_.width * channels_; }
  [[nodiscard]] Index weight_floats() const { return weight_floats_; }

  /// About that part of the input which `row` is the first to read.
  [[nodiscard]] Span new_input(Index row) const {
    const GatherProblem& problem = phases_.front().problem;
    const Index each = divide_up(problem.image.a, height());
    const Index reach = problem.y.taps.empty() ? 0 : problem.y.taps.back().input + 1 - problem.y.step;
    const Index begin = (row / height() * problem.image.a) + (row % height() * each) +
                        (std::max<Index>(reach, 0) * problem.y.a_stride);
    return {begin, begin + each};
  }

  /// Calls `visit(plain, packed)` with both offsets of each weight.
  template <class Visitor>
  void for_each_weight(Index filter, const Visitor& visit) const {
    for (const Phase& phase : phases_) {
      Index tap = 0;
      for (const auto& [down, across] : phase.taps) {
        const Index first = phase.weights + (tap / most_taps * group_floats()) + (tap % most_taps * lanes);
        for (Index c = 0; c < channels_; ++c)
          visit((c * filter) + down.weight + across.weight,
                first + (c / lanes * lanes * most_taps) + (c % lanes));
        ++tap;
      }
    }
  }

  /// `row` counts through all images.
  template <class Visitor>
  void for_each_run(const float* input, Index row, const Visitor& visit) const {
    const Index phases_down = std::ssize(phases_) / phases_across_;
    for (Index across = 0; across < phases_across_; ++across) {
      const Phase& phase = phases_[to_size((row % height() % phases_down * phases_across_) + across)];
      for (std::size_t cut = 0; cut + 1 < phase.cuts.size(); ++cut) {
        for (Index group = 0; group < phase.groups; ++group)
          visit(run_of(phase, input, row / height(), row % height() / phases_down,
                       {phase.cuts[cut], phase.cuts[cut + 1]}, group));
      }
    }
  }

 private:
  struct Phase {
    GatherProblem problem;
    std::vector<std::pair<Tap, Tap>> taps;  ///< Down and across.
    std::vector<Index> cuts;  ///< Where in a row a tap enters or leaves the input, and both ends.
    Index weights;
    Index groups;  ///< Of taps.
  };

  static bool is_inside(const GatherAxis& axis, Index position, const Tap& tap) {
    const Index at = (position * axis.step) + tap.input;
    return at >= 0 && at < axis.input_extent;
  }

  static std::vector<Index> cuts_of(const GatherAxis& axis) {
    std::vector<Index> cuts{0};
    for (Index x = 1; x < axis.positions; ++x) {
      if (std::ranges::any_of(axis.taps, [&](const Tap& tap) {
            return is_inside(axis, x, tap) != is_inside(axis, x - 1, tap);
          }))
        cuts.push_back(x);
    }
    cuts.push_back(axis.positions);
    return cuts;
  }

  [[nodiscard]] Index group_floats() const { return round_up(channels_, lanes) * most_taps; }

  [[nodiscard]] [[gnu::noinline]] Run run_of(const Phase& phase, const float* input, Index image, Index y,
                                             Span xs, Index group) const {
    const GatherProblem& problem = phase.problem;

    Run run{.input_step = problem.x.step * channels_,
            .output = problem.c_origin + (image * problem.image.c) + (y * problem.y.c_stride) +
                      (xs.begin * problem.x.c_stride),
            .output_step = problem.x.c_stride,
            .pixels = xs.size(),
            .channels = channels_,
            .taps = std::min(most_taps, std::ssize(phase.taps) - (group * most_taps)),
            .weights = phase.weights + (group * group_floats()),
            .is_first = group == 0};
    run.inputs.fill(zeros_.data());
    for (Index i = 0; i < run.taps; ++i) {
      const auto& [down, across] = phase.taps[to_size((group * most_taps) + i)];
      if (!is_inside(problem.y, y, down) || !is_inside(problem.x, xs.begin, across)) continue;
      run.inputs[to_size(i)] = input + (image * problem.image.a) +
                               (((y * problem.y.step) + down.input) * problem.y.a_stride) +
                               (((xs.begin * problem.x.step) + across.input) * channels_);
    }
    return run;
  }

  Index channels_;
  Size2 size_;
  Index phases_across_;
  std::vector<float> zeros_;
  std::vector<Phase> phases_;
  Index weight_floats_ = 0;
};

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu::depthwise
