#pragma once

// What each suite holds, with the settings of the study that it follows.

#include <array>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/bench/generate/options.hpp"
#include "flopwatch/bench/precision.hpp"
#include "flopwatch/bench/train/options.hpp"
#include "flopwatch/bench/train/tf_cnn.hpp"
#include "flopwatch/models/lower.hpp"
#include "flopwatch/models/model.hpp"
#include "flopwatch/models/with_math.hpp"
#include "flopwatch/ops/catalog.hpp"
#include "flopwatch/zoo/catalog.hpp"

namespace flopwatch::detail {

struct SuiteTraining {
  Network network;
  RunOptions options;
};

struct SuiteGeneration {
  Llama model;
  GenerateOptions options;
};

/// For one element type.
struct SuiteContents {
  std::vector<SuiteTraining> trainings{};
  std::vector<Op> ops{};
  std::vector<SuiteGeneration> generations{};
};

/// The fewest steps that give an interval.
inline RunOptions quick_run(Index batch) { return {.batch = batch, .steps = 6, .warmup = 1}; }

inline SuiteContents cnn_suite(Precision precision, bool quick) {
  RunOptions options =
      quick ? quick_run(2) : RunOptions{.batch = 32, .steps = tf_cnn::steps, .warmup = tf_cnn::warmup};
  options.optimizer.weight_decay = tf_cnn::weight_decay;
  if (precision.dtype == DType::f16) options.loss_scale = {.enabled = true, .fixed = tf_cnn::loss_scale};
  SuiteContents contents;
  for (const std::string_view name : {"resnet50", "resnet152", "inception3", "vgg16", "alexnet"}) {
    contents.trainings.push_back(
        {models::by_name(tf_cnn::find_model(name)->ours, {.classes = tf_cnn::classes}), options});
  }
  return contents;
}

inline SuiteContents mixed_suite(Precision /*precision*/, bool quick) {
  SuiteContents contents;
  const auto add = [&](std::string_view name, OptimizerKind optimizer, Index batch, Index quick_batch) {
    RunOptions options =
        quick ? quick_run(quick_batch) : RunOptions{.batch = batch, .steps = 90, .warmup = 30};
    options.optimizer.kind = optimizer;
    contents.trainings.push_back({models::by_name(name, {.classes = 8}), options});
  };
  add("resnet50-v1", OptimizerKind::sgd, 128, 8);
  add("mobilenet-v2", OptimizerKind::sgd, 128, 16);
  add("distilbert", OptimizerKind::adam, 64, 4);
  add("bert-large", OptimizerKind::adam, 16, 2);
  return contents;
}

inline SuiteContents mlp_suite(Precision /*precision*/, bool quick) {
  const Network network = models::mlp();
  RunOptions options{.batch = network.options().default_batch, .steps = quick ? 6 : 100, .warmup = 10};
  options.table = quick ? Table{.rows = 100'000} : Table{};
  return {.trainings = {{network, options}}};
}

/// Each convolution of a training step once, with nothing fused into it.
inline std::vector<Conv> distinct_convolutions(const Network& network, Index batch) {
  const Lowered step = lower_step(network, DType::f32, Mode::training, batch, {.fuse = false}, {});
  std::vector<Conv> convs;
  std::set<std::string> seen;
  for (const Call& call : step.program.calls) {
    if (call.op.as<Conv>() == nullptr) continue;
    Conv conv = *call.op.as<Conv>();
    conv.epilogue = {};
    conv.dtype = conv.weights_dtype = std::nullopt;
    if (seen.insert(conv.text()).second) convs.push_back(conv);
  }
  return convs;
}

inline SuiteContents kernels_suite(Precision precision, bool quick) {
  SuiteContents contents;
  const auto add = [&](const auto& description) {
    contents.ops.push_back(with_math(Op(description, precision.dtype), precision.math));
  };
  for (Index side = 32; side <= (quick ? 2048 : 8192); side *= 2) add(Matmul{side, side, side});
  // Only products have a TF32 form. These keep their size when quick, or a cache would hold them.
  if (precision.math == Math::ieee) {
    constexpr Index count = Index{8192} * 8192;
    add(Activate{count});
    add(Add{count});
  }
  add(Conv{.batch = quick ? 1 : 32,
           .in_channels = 128,
           .out_channels = 128,
           .input = {256},
           .kernel = {3},
           .padding = {1}});
  for (const Conv& conv : distinct_convolutions(models::resnet50(), quick ? 4 : 32)) add(conv);
  return contents;
}

inline SuiteContents llm_suite(Precision /*precision*/, bool quick) {
  SuiteContents contents;
  for (const auto& [prompt, output] : {std::array<Index, 2>{100, 100}, {2048, 512}}) {
    for (const Index batch : {1, 8}) {
      contents.generations.push_back({quick ? models::smollm2_135m() : models::llama2_7b(),
                                      {.batch = batch,
                                       .prompt_tokens = prompt,
                                       .output_tokens = output,
                                       .quantize = Quantize::int4,
                                       .runs = quick && prompt > 100 ? 1 : 5}});
    }
  }
  return contents;
}

struct SuiteRecipe {
  std::string name;
  std::vector<std::string> dtypes;  ///< Empty for the type that the device usually generates in.
  std::function<SuiteContents(Precision, bool quick)> contents;
};

inline SuiteRecipe suite_recipe(std::string_view name) {
  const std::array<SuiteRecipe, 5> recipes{{{"cnn", {"f32", "f16"}, cnn_suite},
                                            {"mixed", {"f32"}, mixed_suite},
                                            {"mlp", {"f32", "tf32"}, mlp_suite},
                                            {"kernels", {"f32"}, kernels_suite},
                                            {"llm", {}, llm_suite}}};
  std::vector<std::string_view> names;
  for (const SuiteRecipe& recipe : recipes) {
    if (recipe.name == name) return recipe;
    names.emplace_back(recipe.name);
  }
  bad_input("there is no suite ", in_quotes(name), "; the suites are ", join(names, ", "));
}

}  // namespace flopwatch::detail
