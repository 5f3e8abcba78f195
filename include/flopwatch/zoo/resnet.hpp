#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <utility>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/zoo/images.hpp"

namespace flopwatch {

namespace detail {

inline Node conv_norm(Network& net, const std::string& conv, const std::string& norm, Index channels,
                      Index kernel, Index stride, Node x, double initial_weight = 1) {
  x = net.add(conv, layers::Conv{channels, {kernel}, {stride}, {kernel / 2}}, x);
  return net.add(norm, layers::BatchNorm{.initial_weight = initial_weight}, x);
}

inline Node bottleneck(Network& net, const std::string& at, Index width, Index stride, bool v1, Node x) {
  Node y = net.add(at + "relu1", layers::relu,
                   conv_norm(net, at + "conv1", at + "bn1", width, 1, v1 ? stride : 1, x));
  y = net.add(at + "relu2", layers::relu,
              conv_norm(net, at + "conv2", at + "bn2", width, 3, v1 ? 1 : stride, y));
  // With a weight of 1, each untrained block would double the variance in inference, and f16 would overflow.
  y = conv_norm(net, at + "conv3", at + "bn3", 4 * width, 1, 1, y, 0.25);
  if (stride != 1 || net.shape(x).back() != 4 * width)
    x = conv_norm(net, at + "downsample.0", at + "downsample.1", 4 * width, 1, stride, x);
  return net.add(at + "relu3", layers::relu, net.add(at + "add", layers::Add{}, {y, x}));
}

inline Network resnet(const std::string& name, const std::array<int, 4>& blocks, bool v1,
                      const models::ImageOptions& options) {
  ImageNetwork parts(name, options, {.classes = v1 ? 1001 : 1000});
  Network& net = parts.net;
  Node x = net.add("relu", layers::relu, conv_norm(net, "conv1", "bn1", 64, 7, 2, parts.image));
  const Index before =
      v1 ? net.shape(x)[0] % 2 : 1;  // TensorFlow pads no more than it must, and at the end first.
  x = net.add("maxpool", layers::Pool{Pooling::max, {3}, Size2{2}, {before, before, 1, 1}}, x);
  for (std::size_t stage = 0; stage < blocks.size(); ++stage) {
    for (int block = 0; block < blocks[stage]; ++block) {
      x = bottleneck(net, concat("layer", stage + 1, '.', block, '.'), Index{64} << stage,
                     stage > 0 && block == 0 ? 2 : 1, v1, x);
    }
  }
  net.add("fc", layers::Linear{parts.classes}, net.add("avgpool", layers::GlobalAveragePool{}, x));
  return std::move(net);
}

}  // namespace detail

namespace models {

/// torchvision's, known as v1.5: a block strides in its 3x3 convolution.
FLOPWATCH_API Network resnet50(const ImageOptions& options = {});
FLOPWATCH_API Network resnet152(const ImageOptions& options = {});

/// Those of tf_cnn_benchmarks: a block strides in its first 1x1 convolution.
FLOPWATCH_API Network resnet50_v1(const ImageOptions& options = {});
FLOPWATCH_API Network resnet152_v1(const ImageOptions& options = {});

}  // namespace models
}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/zoo/resnet_impl.hpp"
#endif
