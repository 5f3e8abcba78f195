#pragma once

#include "flopwatch/zoo/plain_cnns.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::models {

FLOPWATCH_API Network alexnet(const ImageOptions& options) {
  return detail::alexnet("alexnet", false, options);
}

FLOPWATCH_API Network alexnet_tf(const ImageOptions& options) {
  return detail::alexnet("alexnet-tf", true, options);
}

FLOPWATCH_API Network vgg16(const ImageOptions& options) {
  detail::ImageNetwork parts("vgg16", options, {.dropout = 0.5, .learning_rate_factor = 0.1});
  detail::Chain chain{&parts.net, "features", parts.image};
  for (const Index channels : {64, 128, 256, 512, 512}) {
    for (int i = 0; i < (channels < 256 ? 2 : 3); ++i) chain.add_conv(channels, 3, 1, 1);
    chain.add(layers::Pool{});
  }
  return detail::add_wide_classifier(parts, parts.net.add("avgpool", layers::AdaptivePool{{7}}, chain.end),
                                     false);
}

}  // namespace flopwatch::models
