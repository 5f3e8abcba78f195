#pragma once

#include "flopwatch/zoo/mlp.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::models {

FLOPWATCH_API Network mlp(const MlpOptions& options) {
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
