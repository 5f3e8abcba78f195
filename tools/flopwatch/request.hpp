#pragma once

// What the command line asks for, as plain data.

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "flopwatch/cli/run_flags.hpp"
#include "flopwatch/core/autotune_cache.hpp"
#include "flopwatch/core/ranks.hpp"

namespace flopwatch::command {

struct Request {
  std::string verb;  ///< Empty for the tour.
  std::vector<std::string>
      subjects;  ///< A model's or suite's name, sizes, the texts of ops, or the files to read.

  std::string backend;  ///< Empty for the best that this build has.
  std::int64_t device = 0;
  std::string device_kind;  ///< "cpu" or "gpu", where --device names a kind as tf_cnn_benchmarks does.
  std::vector<std::string> dtypes{"f32"};  ///< Empty for the verb's own, such as a suite's or a log's.
  std::vector<std::int64_t> threads;
  bool vendor_only = false;
  bool no_vendor = false;
  bool no_graphs = false;
  bool retune = false;
  AutotuneCache autotune_cache;
  detail::RunFlags flags;

  std::vector<std::string> passes{"forward"};
  std::vector<std::string> fields;  ///< Further words for each op's text.

  std::vector<std::int64_t> batches;
  std::optional<std::int64_t> classes;
  std::optional<std::int64_t> image_size;
  std::optional<std::int64_t> sequence_length;
  std::optional<std::vector<std::int64_t>> widths;
  std::optional<double> dropout;
  std::string mode = "infer";
  std::optional<std::int64_t> steps;
  std::optional<std::int64_t> warmup;
  std::string optimizer = "sgd";
  std::optional<double> learning_rate;
  std::optional<double> momentum;
  std::optional<double> weight_decay;
  std::string loss_scale;  ///< "dynamic", "none" or a number. Empty for the type's own.
  std::optional<std::int64_t> epochs;
  std::optional<std::int64_t> rows;
  bool full_batch = false;
  bool profile = false;
  bool trace = false;  ///< Whether --trace was given, also in a process of --repeat that writes none.
  bool no_fuse = false;
  std::string weights;
  std::string input;
  std::string save_output;
  std::string save_weights;
  std::vector<std::string> remarks;  ///< Lines that say how the flags of tf_cnn_benchmarks were taken.

  std::optional<std::int64_t> prompt_tokens;
  std::optional<std::int64_t> output_tokens;
  std::vector<std::vector<std::int64_t>> prompts;
  std::string quantize = "none";
  std::optional<std::int64_t> group;
  bool exact_activations = false;
  std::string cache_dtype;
  std::optional<std::int64_t> chunk;
  std::optional<std::int64_t> runs;
  bool random_weights = false;

  Ranks ranks;           ///< Those that the launcher started.
  std::string parallel;  ///< How they split a Llama. Empty for the default.
  std::string baseline;  ///< A file with results of one rank, or "none".
  double rank_timeout_seconds = 600;
  std::string min_bytes = "8";
  std::string max_bytes = "128M";
  std::int64_t size_factor = 4;

  std::vector<std::string> on;            ///< The devices of an estimate: names, or files.
  std::vector<std::string> device_files;  ///< Further devices for it to choose from.

  std::string title;  ///< Of a report.
  bool no_published = false;

  bool quick = false;
  bool list = false;
  std::optional<std::int64_t> top;

  bool run_programs = false;
  bool across_threads = false;
  bool allow_unsure = false;
  std::vector<std::string> program_arguments;
  std::string threshold;
};

/// Throws Error for a bad command line. Gives nothing if it only asked for help, which is then printed.
std::optional<Request> parse_arguments(int count, const char* const* arguments);

/// Each gives the exit status, or throws Error.
void require_repeatable(const Request& request);
int run(Request request, const std::atomic<bool>& stop);
int diff(const Request& request, const std::atomic<bool>& stop);
int report(const Request& request);

}  // namespace flopwatch::command
