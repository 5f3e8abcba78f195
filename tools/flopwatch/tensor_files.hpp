#pragma once

#include <string>

#include "flopwatch/bench/train/options.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/io/files.hpp"
#include "flopwatch/io/safetensors.hpp"
#include "request.hpp"

namespace flopwatch::command {

/// The flags that write tensors, with their files.
inline detail::NamedPaths tensor_outputs(const Request& request) {
  detail::NamedPaths all{{"--save-output", request.save_output}, {"--save-weights", request.save_weights}};
  std::erase_if(all, [](const auto& output) { return output.second.empty(); });
  return all;
}

/// The tensors behind --weights, --input, --save-output and --save-weights.
class TensorFiles {
 public:
  /// Reads what goes in. The console has made sure that what comes out can be written.
  explicit TensorFiles(const Request& request) : request_(&request) {
    require_apart();
    for (const auto& [flag, path] : tensor_outputs(request)) {
      if (detail::is_standard_output(path))
        detail::bad_input("tensors cannot go to standard output; name a file");
      if (request.batches.size() > 1 || request.dtypes.size() > 1 || request.threads.size() > 1) {
        detail::bad_input(
            "a sweep has no single output or weights to save; give one batch, type and thread count");
      }
    }
    if (!request.weights.empty()) weights_ = read_safetensors(request.weights);
    if (!request.input.empty()) input_ = read_safetensors(request.input);
  }

  [[nodiscard]] RunTensors tensors() {
    const auto if_named = [](const std::string& path, NamedTensors& tensors) {
      return path.empty() ? nullptr : &tensors;
    };
    return {if_named(request_->weights, weights_), if_named(request_->input, input_),
            if_named(request_->save_output, output_), if_named(request_->save_weights, final_weights_)};
  }

  [[nodiscard]] HostTensor* logits() { return request_->save_output.empty() ? nullptr : &output_["output"]; }

  /// A run that failed or was interrupted has filled nothing, and leaves the files as they were.
  void save(detail::Errors& errors) const {
    if (request_->ranks.rank() != 0) return;
    if (!output_.empty() && output_.begin()->second.count() > 0)
      errors.attempt([&] { write_safetensors(request_->save_output, output_); });
    if (!final_weights_.empty())
      errors.attempt([&] { write_safetensors(request_->save_weights, final_weights_); });
  }

 private:
  /// New weights may replace the old ones. No other file may be written over one that the run reads.
  void require_apart() const {
    const Request& r = *request_;
    detail::require_apart(r.save_weights, "--save-weights", r.input, "--input");
    detail::require_apart(r.save_output, "--save-output", r.weights, "--weights");
    detail::require_apart(r.save_output, "--save-output", r.input, "--input");
    for (const auto& [flag, path] : r.flags.outputs.named()) {
      detail::require_apart(path, flag, r.weights, "--weights");
      detail::require_apart(path, flag, r.input, "--input");
    }
  }

  const Request* request_;
  NamedTensors weights_;
  NamedTensors input_;
  NamedTensors output_;
  NamedTensors final_weights_;
};

}  // namespace flopwatch::command
