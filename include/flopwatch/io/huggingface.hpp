#pragma once

// A Llama from a folder as Hugging Face's transformers or AutoAWQ saves it. docs/checkpoints.md has the
// rules.

#include <filesystem>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/models/llama/description.hpp"

namespace flopwatch {

/// The shapes and the quantisation, with random weights. `path` is a configuration, or a folder that has a
/// config.json. Throws Error (bad_input) for a setting that flopwatch does not implement.
[[nodiscard]] FLOPWATCH_API Llama read_llama_config(const std::filesystem::path& path);

/// Checks the settings and every tensor's header now. The files stay open while a copy of the model lives,
/// and a tensor is read when it is asked for. Throws Error (bad_input), naming the file and the tensor or
/// setting.
[[nodiscard]] FLOPWATCH_API Llama read_llama(const std::filesystem::path& folder);

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/io/huggingface_impl.hpp"
#endif
