#pragma once

#include <array>
#include <utility>

#include "flopwatch/zoo/mobilenet.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::models {

FLOPWATCH_API Network mobilenet_v2(const ImageOptions& options) {
  struct Stage {
    Index expansion;
    Index channels;
    Index blocks;
    Index stride;
  };
  constexpr std::array<Stage, 7> stages{{{1, 16, 1, 1},
                                         {6, 24, 2, 2},
                                         {6, 32, 3, 2},
                                         {6, 64, 4, 2},
                                         {6, 96, 3, 1},
                                         {6, 160, 3, 2},
                                         {6, 320, 1, 1}}};
  detail::ImageNetwork parts("mobilenet-v2", options, {.dropout = 0.2});
  Network& net = parts.net;
  int number = 0;
  const auto next = [&] { return detail::concat("features.", number++); };
  Node x = detail::conv_norm_relu6(net, next(), {32, {3}, {2}, {1}}, parts.image);
  for (const Stage& stage : stages) {
    for (Index block = 0; block < stage.blocks; ++block)
      x = detail::inverted_residual(net, next(), stage.expansion, stage.channels,
                                    block == 0 ? stage.stride : 1, x);
  }
  x = net.add("avgpool", layers::GlobalAveragePool{}, detail::conv_norm_relu6(net, next(), {1280}, x));
  net.add("classifier.1", layers::Linear{parts.classes},
          net.add("classifier.0", layers::Dropout{parts.dropout}, x));
  return std::move(net);
}

}  // namespace flopwatch::models
