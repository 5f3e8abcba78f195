#pragma once

#include "flopwatch/zoo/inception.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::models {

FLOPWATCH_API Network inception_v3(const ImageOptions& options) {
  return detail::InceptionBuilder("inception-v3", false, options).build();
}

FLOPWATCH_API Network inception_v3_tf(const ImageOptions& options) {
  return detail::InceptionBuilder("inception-v3-tf", true, options).build();
}

}  // namespace flopwatch::models
