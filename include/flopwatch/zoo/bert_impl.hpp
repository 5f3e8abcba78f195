#pragma once

#include "flopwatch/zoo/bert.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::models {

FLOPWATCH_API Network distilbert(const TextOptions& options) {
  return detail::BertBuilder("distilbert", {true, 6}, options).build();
}

FLOPWATCH_API Network bert_base(const TextOptions& options) {
  return detail::BertBuilder("bert-base", {}, options).build();
}

FLOPWATCH_API Network bert_large(const TextOptions& options) {
  return detail::BertBuilder("bert-large", {false, 24, 1024, 16}, options).build();
}

}  // namespace flopwatch::models
