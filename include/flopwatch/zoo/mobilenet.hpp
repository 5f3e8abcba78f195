#pragma once

#include <array>
#include <string>
#include <utility>

#include "flopwatch/core/linkage.hpp"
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
FLOPWATCH_API Network mobilenet_v2(const ImageOptions& options = {});

}  // namespace models
}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/zoo/mobilenet_impl.hpp"
#endif
