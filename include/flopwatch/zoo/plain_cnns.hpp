#pragma once

// AlexNet and VGG: one chain of layers, with no normalisation. They diverge at the usual learning rates.

#include <initializer_list>
#include <string>
#include <utility>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/zoo/images.hpp"

namespace flopwatch {

namespace detail {

/// Numbers its layers as a PyTorch Sequential does.
struct Chain {
  Network* net;
  std::string name;
  Node end;
  int count = 0;

  template <LayerDescription... L>
  void add(const L&... layers) {
    ((end = net->add(concat(name, '.', count++), layers, end)), ...);
  }

  void add_conv(Index channels, Index kernel, Index stride, Index padding) {
    add(
        layers::Conv{
            .channels = channels, .kernel = {kernel}, .stride = {stride}, .padding = {padding}, .bias = true},
        layers::relu);
  }
};

inline Network add_wide_classifier(ImageNetwork& parts, Node x, bool dropout_first) {
  Chain chain{&parts.net, "classifier", x};
  for (const bool flatten : {true, false}) {
    if (dropout_first) chain.add(layers::Dropout{parts.dropout});
    chain.add(layers::Linear{.features = 4096, .flatten = flatten}, layers::relu);
    if (!dropout_first) chain.add(layers::Dropout{parts.dropout});
  }
  chain.add(layers::Linear{parts.classes});
  return std::move(parts.net);
}

inline Network alexnet(const std::string& name, bool tf, const models::ImageOptions& options) {
  ImageNetwork parts(name, options, {tf ? 1001 : 1000, tf ? 227 : 224, 0.5, 0.1});
  const layers::Pool pool{Pooling::max, {3}, Size2{2}};
  Chain chain{&parts.net, "features", parts.image};
  chain.add_conv(64, 11, 4, tf ? 0 : 2);
  chain.add(pool);
  chain.add_conv(192, 5, 1, 2);
  chain.add(pool);
  for (const Index channels : {384, tf ? 384 : 256, 256}) chain.add_conv(channels, 3, 1, 1);
  chain.add(pool);
  return add_wide_classifier(parts, parts.net.add("avgpool", layers::AdaptivePool{{6}}, chain.end), !tf);
}

}  // namespace detail

namespace models {

/// torchvision's.
FLOPWATCH_API Network alexnet(const ImageOptions& options = {});

/// That of tf_cnn_benchmarks.
FLOPWATCH_API Network alexnet_tf(const ImageOptions& options = {});

/// torchvision's. With 1001 classes it is that of tf_cnn_benchmarks.
FLOPWATCH_API Network vgg16(const ImageOptions& options = {});

}  // namespace models
}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/zoo/plain_cnns_impl.hpp"
#endif
