#pragma once

#include <vector>

#include "flopwatch/layers/elementwise.hpp"
#include "flopwatch/layers/products.hpp"
#include "flopwatch/models/network.hpp"

namespace flopwatch::models {

struct MlpOptions {
  Index inputs = 107;
  std::vector<Index> widths{512, 512, 512, 512, 512};
  Index outputs = 1;
};

/// A regression on rows of a table. Layers are numbered as in a PyTorch Sequential: 0 is linear, 1 is ReLU,
/// and so on.
inline Network mlp(const MlpOptions& options = {}) {
  const MlpOptions usual;
  Settings settings;
  if (options.inputs != usual.inputs) settings["inputs"] = detail::concat(options.inputs);
  if (options.widths != usual.widths) settings["widths"] = detail::join(options.widths, ",");
  if (options.outputs != usual.outputs) settings["outputs"] = detail::concat(options.outputs);
  Network net(
      "mlp",
      {.loss = Loss::mean_absolute_error, .item_unit = "rows", .default_batch = 8192, .settings = settings});
  Node x = net.input({{options.inputs}});
  int number = 0;
  for (const Index width : options.widths) {
    x = net.add(detail::concat(number++), layers::Linear{width}, x);
    x = net.add(detail::concat(number++), layers::relu, x);
  }
  net.add(detail::concat(number), layers::Linear{options.outputs}, x);
  return net;
}

}  // namespace flopwatch::models
