#pragma once

#include <array>
#include <string>
#include <utility>

#include "flopwatch/zoo/images.hpp"

namespace flopwatch {

namespace detail {

inline Node conv_norm_relu6(Network& net, const std::string& at, const layers::Conv& conv, Node x) {
  x = net.add(at + ".1", layers::BatchNorm{}, net.add(at + ".0", conv, x));
  return net.add(at + ".2", layers::Activate{Activation::relu6}, x);
}

inline Node inverted_residual(Network& net, const std::string& at, Index expansion, Index channels,
                              Index stride, Node x) {
  const Index inputs = net.shape(x).back();
  const Index wide = expansion * inputs;
  int number = 0;
  const auto next = [&] { return concat(at, ".conv.", number++); };
  Node y = expansion == 1 ? x : conv_norm_relu6(net, next(), {wide}, x);
  y = conv_norm_relu6(
      net, next(), {.channels = wide, .kernel = {3}, .stride = {stride}, .padding = {1}, .groups = wide}, y);
  y = net.add(next(), layers::Conv{channels}, y);
  y = net.add(next(), layers::BatchNorm{}, y);
  return stride == 1 && inputs == channels ? net.add(at + ".add", layers::Add{}, {y, x}) : y;
}

}  // namespace detail

namespace models {

/// torchvision's.
inline Network mobilenet_v2(const ImageOptions& options = {}) {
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

}  // namespace models
}  // namespace flopwatch
