#pragma once

// Hugging Face's sequence classifiers, under its parameter names.

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/layers/attention.hpp"
#include "flopwatch/layers/embedding.hpp"
#include "flopwatch/layers/layer_norm.hpp"
#include "flopwatch/layers/products.hpp"
#include "flopwatch/layers/rearrange.hpp"
#include "flopwatch/models/network.hpp"

namespace flopwatch {

namespace models {

struct TextOptions {
  Index classes = 2;
  Index sequence_length = 128;      ///< At most 512.
  std::optional<double> dropout{};  ///< Unset: 0.1, and 0.2 in DistilBERT's head.
};

}  // namespace models

namespace detail {

struct BertSize {
  bool distilled = false;
  int layers = 12;
  Index width = 768;
  Index heads = 12;
  Index vocabulary = 30522;
  Index positions = 512;
};

class BertBuilder {
 public:
  BertBuilder(const std::string& name, const BertSize& size, const models::TextOptions& options)
      : size_(size), options_(options), net_(name, network_options()) {}

  Network build() && {
    add_embeddings();
    for (int layer = 0; layer < size_.layers; ++layer)
      add_block(concat(pick("distilbert.transformer", "bert.encoder"), ".layer.", layer, '.'));
    x_ = net_.add(pick("pre_classifier", "bert.pooler.dense"), layers::Linear{size_.width},
                  net_.add("first_token", layers::FirstToken{}, x_));
    x_ = net_.add("pooled", layers::Activate{size_.distilled ? Activation::relu : Activation::tanh}, x_);
    x_ = net_.add("dropout",
                  layers::Dropout{options_.dropout.value_or(size_.distilled ? 0.2 : usual_dropout)}, x_);
    net_.add("classifier", layers::Linear{options_.classes}, x_);
    return std::move(net_);
  }

 private:
  static constexpr double usual_dropout = 0.1;
  static constexpr layers::LayerNorm norm{1e-12};

  [[nodiscard]] NetworkOptions network_options() const {
    require_positive("the number of classes", options_.classes);
    require_between("the sequence length", static_cast<double>(options_.sequence_length), 1,
                    static_cast<double>(size_.positions));
    const models::TextOptions usual;
    Settings settings;
    if (options_.classes != usual.classes) settings["classes"] = concat(options_.classes);
    if (options_.sequence_length != usual.sequence_length)
      settings["sequence_length"] = concat(options_.sequence_length);
    if (options_.dropout) settings["dropout"] = concat(*options_.dropout);
    return {.item_unit = "sequences", .default_batch = 16, .settings = settings, .learning_rate_factor = 0.1};
  }

  [[nodiscard]] std::string pick(std::string_view distilled, std::string_view whole) const {
    return std::string(size_.distilled ? distilled : whole);
  }
  [[nodiscard]] double rate() const { return options_.dropout.value_or(usual_dropout); }

  Node ids(const std::string& name, Index count, InputFill fill) {
    return net_.input(
        {{options_.sequence_length}, name, DType::i32, {0, static_cast<double>(count - 1)}, fill});
  }

  void add_embeddings() {
    const std::string at = pick("distilbert", "bert") + ".embeddings.";
    x_ = net_.add(at + "word_embeddings", layers::Embedding{size_.vocabulary, size_.width, 0},
                  ids("input", size_.vocabulary, InputFill::random));
    mask_ = ids("attention_mask", 2, InputFill::highest);
    const auto add = [&](const std::string& name, Index count, InputFill fill) {
      const Node rows = net_.add(at + name + "_embeddings", layers::Embedding{count, size_.width},
                                 ids(name + "_ids", count, fill));
      x_ = net_.add(at + name + "_add", layers::Add{}, {x_, rows});
    };
    if (!size_.distilled) add("token_type", 2, InputFill::lowest);
    add("position", size_.positions, InputFill::counting);
    x_ = net_.add(at + "dropout", layers::Dropout{rate()}, net_.add(at + "LayerNorm", norm, x_));
  }

  /// Projects `y`, and adds it to the stream.
  void add_output(const std::string& dense, const std::string& normal, double dropout, Node y) {
    y = net_.add(dense + ".dropout", layers::Dropout{dropout},
                 net_.add(dense, layers::Linear{size_.width}, y));
    x_ = net_.add(normal, norm, net_.add(dense + ".add", layers::Add{}, {y, x_}));
  }

  void add_block(const std::string& at) {
    const auto project = [&](std::string_view distilled, std::string_view whole) {
      return net_.add(concat(at, "attention.", pick(distilled, whole)), layers::Linear{size_.width}, x_);
    };
    Node y = net_.add(at + "attention", layers::Attention{size_.heads, rate()},
                      {project("q_lin", "self.query"), project("k_lin", "self.key"),
                       project("v_lin", "self.value"), mask_});
    add_output(at + pick("attention.out_lin", "attention.output.dense"),
               at + pick("sa_layer_norm", "attention.output.LayerNorm"), size_.distilled ? 0 : rate(), y);
    y = net_.add(at + pick("ffn.lin1", "intermediate.dense"), layers::Linear{4 * size_.width}, x_);
    add_output(at + pick("ffn.lin2", "output.dense"), at + pick("output_layer_norm", "output.LayerNorm"),
               rate(), net_.add(at + "gelu", layers::Activate{Activation::gelu}, y));
  }

  BertSize size_;
  models::TextOptions options_;
  Network net_;
  Node x_;
  Node mask_;
};

}  // namespace detail

namespace models {

FLOPWATCH_API Network distilbert(const TextOptions& options = {});
FLOPWATCH_API Network bert_base(const TextOptions& options = {});
FLOPWATCH_API Network bert_large(const TextOptions& options = {});

}  // namespace models
}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/zoo/bert_impl.hpp"
#endif
