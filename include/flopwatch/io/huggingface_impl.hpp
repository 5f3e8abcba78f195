#pragma once

#include <filesystem>

#include "flopwatch/io/huggingface.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/io/huggingface/awq.hpp"
#include "flopwatch/io/huggingface/checkpoint.hpp"
#include "flopwatch/io/huggingface/config.hpp"
#include "flopwatch/io/huggingface/folder.hpp"
#include "flopwatch/io/huggingface/settings.hpp"
#include "flopwatch/models/llama/description.hpp"

namespace flopwatch {

FLOPWATCH_API Llama read_llama_config(const std::filesystem::path& path) {
  namespace hf = detail::huggingface;
  const std::filesystem::path config = hf::config_at(path);
  Llama model = hf::read_settings(config, hf::most_config_bytes, hf::shapes_of);
  model.name = hf::model_name(config);
  model.weights.awq_group = hf::read_awq_group(config, model);
  return model;
}

FLOPWATCH_API Llama read_llama(const std::filesystem::path& folder) {
  namespace hf = detail::huggingface;
  const std::filesystem::path root = hf::folder_at(folder);
  Llama model = read_llama_config(root);
  hf::attach_weights(root, model);
  return model;
}

}  // namespace flopwatch
