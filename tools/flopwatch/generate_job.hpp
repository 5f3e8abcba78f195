#pragma once

// The model and the options of `flopwatch generate`.

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "flopwatch/bench/generate/generate.hpp"
#include "flopwatch/io/huggingface.hpp"
#include "flopwatch/io/huggingface/folder.hpp"
#include "request.hpp"

namespace flopwatch::command {

inline std::optional<Llama> find_preset(const std::string& name) {
  for (const Llama& preset : detail::llama_presets()) {
    if (preset.name == name) return preset;
  }
  return std::nullopt;
}

/// Refuses to write over the checkpoint at `subject`.
inline void require_checkpoint_kept(const Request& request, const std::filesystem::path& subject) {
  const auto require = [&](std::string_view flag, const std::string& path) {
    const std::string name = std::filesystem::path(path).filename().string();
    detail::require_apart(path, flag, subject.string(), "the model");
    if (!detail::huggingface::is_checkpoint_file(name)) return;
    const std::filesystem::path folder = detail::huggingface::config_at(subject).parent_path();
    detail::require_apart(path, flag, (folder / name).string(), "the model");
  };
  require("--save-output", request.save_output);
  for (const auto& [flag, path] : request.flags.outputs.named()) require(flag, path);
}

/// A preset's name wins over a folder's, which `./` sets apart.
inline Llama make_llama(const Request& request, bool with_weights) {
  const std::string& subject = request.subjects.at(0);
  if (const std::optional<Llama> preset = find_preset(subject)) return *preset;
  if (std::error_code ignored; std::filesystem::exists(subject, ignored)) {
    require_checkpoint_kept(request, subject);
    return with_weights ? read_llama(subject) : read_llama_config(subject);
  }
  std::vector<std::string> names;
  for (const Llama& preset : detail::llama_presets()) names.push_back(preset.name);
  detail::bad_input("there is no preset or folder ", detail::in_quotes(subject), "; the presets are ",
                    detail::join(names, ", "));
}

inline GenerateOptions generate_options(const Request& request) {
  GenerateOptions options{
      .prompt_tokens = request.prompt_tokens,
      .output_tokens = request.output_tokens.value_or(GenerateOptions{}.output_tokens),
      .quantize = detail::in_context([] { return "--quantize"; },
                                     [&] { return detail::parse_enum<Quantize>(request.quantize); }),
      .group = request.group,
      .exact_activations = request.exact_activations,
      .chunk = request.chunk,
      .runs = request.runs,
      .max_seconds = request.flags.max_seconds,
      .prompts = request.prompts,
      .seed = request.flags.seed,
      .profile = request.profile,
      .roofline = !request.flags.no_roofline};
  if (!request.cache_dtype.empty()) {
    options.cache_dtype = detail::in_context(
        [] { return "--cache-dtype"; },
        [&] { return detail::float_type(detail::parse_enum<DType>(request.cache_dtype)); });
  }
  return options;
}

}  // namespace flopwatch::command
