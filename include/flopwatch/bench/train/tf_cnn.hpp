#pragma once

// The models and defaults of tf_cnn_benchmarks 1.12.

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "flopwatch/core/shape.hpp"

namespace flopwatch::detail::tf_cnn {

inline constexpr Index classes = 1001;
inline constexpr Index steps = 100;
inline constexpr Index warmup = 10;
inline constexpr double weight_decay = 4e-5;
inline constexpr double momentum = 0.9;
inline constexpr double loss_scale = 128;

struct Model {
  std::string_view name;
  std::string_view ours;
  Index batch;
};

inline constexpr std::array<Model, 7> models{{{"alexnet", "alexnet-tf", 512},
                                              {"inception3", "inception-v3-tf", 32},
                                              {"mobilenet", "mobilenet-v2", 32},
                                              {"resnet50", "resnet50-v1", 64},
                                              {"resnet50_v1.5", "resnet50", 64},
                                              {"resnet152", "resnet152-v1", 32},
                                              {"vgg16", "vgg16", 64}}};

inline std::optional<Model> find_model(std::string_view name) {
  if (std::ranges::count(models, name, &Model::name) == 0) return std::nullopt;
  return *std::ranges::find(models, name, &Model::name);
}

}  // namespace flopwatch::detail::tf_cnn
