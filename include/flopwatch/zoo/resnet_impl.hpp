#pragma once

#include "flopwatch/zoo/resnet.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::models {

FLOPWATCH_API Network resnet50(const ImageOptions& options) {
  return detail::resnet("resnet50", {3, 4, 6, 3}, false, options);
}

FLOPWATCH_API Network resnet152(const ImageOptions& options) {
  return detail::resnet("resnet152", {3, 8, 36, 3}, false, options);
}

FLOPWATCH_API Network resnet50_v1(const ImageOptions& options) {
  return detail::resnet("resnet50-v1", {3, 4, 6, 3}, true, options);
}

FLOPWATCH_API Network resnet152_v1(const ImageOptions& options) {
  return detail::resnet("resnet152-v1", {3, 8, 36, 3}, true, options);
}

}  // namespace flopwatch::models
