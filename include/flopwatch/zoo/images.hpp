#pragma once

// What the image classifiers share.

#include <optional>
#include <string>
#include <utility>

#include "flopwatch/layers/batch_norm.hpp"
#include "flopwatch/layers/elementwise.hpp"
#include "flopwatch/layers/pool.hpp"
#include "flopwatch/layers/products.hpp"
#include "flopwatch/models/network.hpp"

namespace flopwatch {

namespace models {

/// What is unset keeps the network's own value.
struct ImageOptions {
  std::optional<Index> classes{};
  std::optional<Index> image_size{};
  std::optional<double> dropout{};  ///< A network without dropout takes only 0.
};

}  // namespace models

namespace detail {

/// Gives the chosen value, and records it if it is not the usual one.
template <class T>
T setting(Settings& settings, const std::string& name, const std::optional<T>& chosen, T usual) {
  if (chosen.value_or(usual) != usual) settings[name] = concat(chosen.value_or(usual));
  return chosen.value_or(usual);
}

struct ImageDefaults {
  Index classes = 1000;
  Index image_size = 224;
  double dropout = 0;
  double learning_rate_factor = 1;
};

/// A classifier under construction, which has its input.
struct ImageNetwork {
  ImageNetwork(const std::string& name, const models::ImageOptions& options, const ImageDefaults& usual)
      : net(name) {
    Settings settings;
    classes = setting(settings, "classes", options.classes, usual.classes);
    dropout = setting(settings, "dropout", options.dropout, usual.dropout);
    const Index side = setting(settings, "image_size", options.image_size, usual.image_size);
    require_positive("the number of classes", classes);
    require_side("the image size", side, 1);
    if (usual.dropout == 0 && dropout != 0) bad_input(name, " has no dropout; leave the rate out");
    net = Network(
        name,
        {.item_unit = "images", .settings = settings, .learning_rate_factor = usual.learning_rate_factor});
    image = net.input({{side, side, 3}});
  }

  Network net;
  Node image;
  Index classes = 0;
  double dropout = 0;
};

}  // namespace detail
}  // namespace flopwatch
