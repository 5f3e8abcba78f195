#pragma once

// The built-in networks, by name.

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/zoo/bert.hpp"
#include "flopwatch/zoo/inception.hpp"
#include "flopwatch/zoo/mlp.hpp"
#include "flopwatch/zoo/mobilenet.hpp"
#include "flopwatch/zoo/plain_cnns.hpp"
#include "flopwatch/zoo/resnet.hpp"

namespace flopwatch::models {

/// What is unset keeps the network's own value. One that the network does not have is refused.
struct Overrides {
  std::optional<Index> classes{};
  std::optional<Index> image_size{};
  std::optional<Index> sequence_length{};
  std::optional<std::vector<Index>> widths{};
  std::optional<double> dropout{};
};

}  // namespace flopwatch::models

namespace flopwatch::detail {

template <Network (*Make)(const models::ImageOptions&)>
Network image_model(const models::Overrides& overrides) {
  if (overrides.sequence_length || overrides.widths)
    bad_input("an image classifier has no sequence length and no widths");
  return Make({overrides.classes, overrides.image_size, overrides.dropout});
}

template <Network (*Make)(const models::TextOptions&)>
Network text_model(const models::Overrides& overrides) {
  if (overrides.image_size || overrides.widths)
    bad_input("a text classifier has no image size and no widths");
  const models::TextOptions usual;
  return Make({overrides.classes.value_or(usual.classes),
               overrides.sequence_length.value_or(usual.sequence_length), overrides.dropout});
}

inline Network table_model(const models::Overrides& overrides) {
  if (overrides.classes || overrides.image_size || overrides.sequence_length ||
      overrides.dropout.value_or(0) != 0)
    bad_input("mlp is a regression on a table, with no classes, image size, sequence length or dropout");
  return models::mlp({.widths = overrides.widths.value_or(models::MlpOptions{}.widths)});
}

struct CatalogEntry {
  std::string_view name;
  std::string_view summary;
  Network (*make)(const models::Overrides&);
};

inline constexpr std::array catalog{
    CatalogEntry{"alexnet", "torchvision's, on 224 x 224 images", image_model<models::alexnet>},
    CatalogEntry{"vgg16", "torchvision's, on 224 x 224 images", image_model<models::vgg16>},
    CatalogEntry{"inception-v3", "torchvision's with no auxiliary head, on 299 x 299 images",
                 image_model<models::inception_v3>},
    CatalogEntry{"resnet50", "torchvision's (v1.5), on 224 x 224 images", image_model<models::resnet50>},
    CatalogEntry{"resnet152", "torchvision's (v1.5), on 224 x 224 images", image_model<models::resnet152>},
    CatalogEntry{"mobilenet-v2", "torchvision's, on 224 x 224 images", image_model<models::mobilenet_v2>},
    CatalogEntry{"alexnet-tf", "that of tf_cnn_benchmarks, on 227 x 227 images",
                 image_model<models::alexnet_tf>},
    CatalogEntry{"inception-v3-tf", "that of tf_cnn_benchmarks, on 299 x 299 images",
                 image_model<models::inception_v3_tf>},
    CatalogEntry{"resnet50-v1", "that of tf_cnn_benchmarks, on 224 x 224 images",
                 image_model<models::resnet50_v1>},
    CatalogEntry{"resnet152-v1", "that of tf_cnn_benchmarks, on 224 x 224 images",
                 image_model<models::resnet152_v1>},
    CatalogEntry{"distilbert", "Hugging Face's sequence classifier, on 128 tokens",
                 text_model<models::distilbert>},
    CatalogEntry{"bert-base", "Hugging Face's sequence classifier, on 128 tokens",
                 text_model<models::bert_base>},
    CatalogEntry{"bert-large", "Hugging Face's sequence classifier, on 128 tokens",
                 text_model<models::bert_large>},
    CatalogEntry{"mlp", "a tabular regression: 107 inputs, five layers of 512, one output", table_model},
};

}  // namespace flopwatch::detail

namespace flopwatch::models {

/// All that `by_name` takes.
[[nodiscard]] FLOPWATCH_API std::vector<std::string_view> names();

FLOPWATCH_API Network by_name(std::string_view name, const Overrides& overrides = {});

}  // namespace flopwatch::models

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/zoo/catalog_impl.hpp"
#endif
