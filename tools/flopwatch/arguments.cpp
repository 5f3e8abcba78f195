#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/bench/precision.hpp"
#include "flopwatch/cli/parsing.hpp"
#include "flopwatch/probes/machine.hpp"
#include "request.hpp"
#include "tf_flags.hpp"

namespace flopwatch::command {
namespace {

using detail::add_option;

void add_device_option(CLI::App& app, Request& request) {
  const CLI::callback_t set = [&request](const CLI::results_t& texts) {
    const std::string& text = texts.at(0);
    if (text == "cpu" || text == "CPU") {
      request.device_kind = "cpu";
    } else if (text == "gpu" || text == "GPU") {
      request.device_kind = "gpu";
    } else {
      detail::in_context([] { return "--device"; }, [&] { detail::read_flag(text, request.device); });
    }
    return true;
  };
  app.add_option("--device", set, "Which of the backend's devices; a CPU is 0")->type_name("N|cpu|gpu");
}

/// Unlike the list of a sweep, this one may repeat a value. Ids are often pasted with spaces and brackets.
std::vector<Index> numbers_of(const char* flag, std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<Index> numbers;
  for (std::string_view part : detail::split(text, ",")) {
    part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    detail::in_context([&] { return flag; }, [&] { detail::read_flag(part, numbers.emplace_back()); });
  }
  return numbers;
}

void add_widths_option(CLI::App& verb, Request& request) {
  const CLI::callback_t set = [&request](const CLI::results_t& texts) {
    request.widths = numbers_of("--widths", texts.at(0));
    return true;
  };
  verb.add_option("--widths", set, "Of the MLP's hidden layers")->type_name("N,...");
}

void add_common(CLI::App& app, Request& request) {
  add_option(app, "--backend", "NAME", request.backend,
             "cuda, hip, onednn or reference; the default is the first that this build has");
  add_device_option(app, request);
  add_option(
      app, "--dtype", "TYPE,...", request.dtypes,
      "f32 (the default), f64, tf32, f16 or bf16, where the backend has it; a list is set against its first");
  add_option(app, "--threads", "N,...", request.threads, "The default is the CPUs that this process may use");
  app.add_flag("--vendor-only", request.vendor_only,
               "Leave out flopwatch's own matmul and convolution kernels");
  app.add_flag("--no-vendor", request.no_vendor, "On a GPU, leave out the vendor's libraries");
  app.add_flag("--no-graphs", request.no_graphs, "On a GPU, launch a step kernel by kernel");
  app.add_flag("--retune", request.retune, "Search for the fastest kernels again, whatever the cache has");
  detail::add_run_flags(app, request.flags);
}

CLI::App& add_verb(CLI::App& app, Request& request, const std::string& name, const std::string& help) {
  CLI::App& verb = *app.add_subcommand(name, help);
  verb.parse_complete_callback([&request, name] { request.verb = name; });
  add_common(verb, request);
  return verb;
}

void add_op_verbs(CLI::App& app, Request& request) {
  CLI::App& matmul = add_verb(app, request, "matmul", "Check and time matrix products");
  matmul.add_option("sizes", request.subjects, "MxNxK, such as 1024x1024x1024")->required();
  add_option(matmul, "--with", "FIELD,...", request.fields,
             "Further fields, such as batch=8,transpose_b,bias,activation=relu");
  CLI::App& conv = add_verb(app, request, "conv", "Check and time 2-D convolutions");
  conv.add_option("sizes", request.subjects, "In benchdnn's notation, such as mb32ic64ih56oc64kh3ph1")
      ->required();
  add_option(conv, "--pass", "PASS,...", request.passes,
             "forward (the default), backward-data, backward-weights");
  add_option(conv, "--with", "FIELD,...", request.fields,
             "Further fields, such as bias,activation=relu,constant_weights");
  CLI::App& op = add_verb(app, request, "op", "Check and time any op, such as a row of a profile");
  op.add_option("text", request.subjects, "Each op in quotes, such as 'add count=1000000'")->required();
  for (CLI::App* const verb : {&matmul, &conv, &op}) detail::add_op_flags(*verb, request.flags);
}

CLI::App& add_model_verb(CLI::App& app, Request& request, const std::string& name, const std::string& help) {
  CLI::App& verb = add_verb(app, request, name, help);
  const CLI::callback_t set_model = [&request](const CLI::results_t& texts) {
    request.subjects = texts;
    return true;
  };
  verb.add_option("MODEL", set_model, "As `flopwatch list` names it")->type_name("TEXT")->required();
  add_option(verb, "--batch", "N,...", request.batches,
             "The default is the model's own for training, and else 1");
  add_option(verb, "--classes", "N", request.classes, "Of a classifier");
  add_option(verb, "--image-size", "N", request.image_size, "The side of a square input image");
  add_option(verb, "--sequence-length", "N", request.sequence_length, "In tokens, for the BERT family");
  add_widths_option(verb, request);
  add_option(verb, "--dropout", "P", request.dropout, "For every dropout layer; 0 leaves them out");
  return verb;
}

void add_timeout_option(CLI::App& verb, Request& request) {
  add_option(verb, "--rank-timeout", "SECONDS", request.rank_timeout_seconds,
             "Under mpirun, end the job if a rank exchanges nothing for this long; the default is 600");
}

void add_rank_options(CLI::App& verb, Request& request) {
  add_option(verb, "--baseline", "FILE|none", request.baseline,
             "Under mpirun: the results of one rank, for the scaling efficiency");
  add_timeout_option(verb, request);
}

void add_run_options(CLI::App& verb, Request& request) {
  add_rank_options(verb, request);
  add_option(verb, "--steps", "N", request.steps,
             "Timed steps; the default is 100, or what fits in 60 seconds");
  add_option(verb, "--warmup", "N", request.warmup,
             "Steps before those; the default is 10, or what fits in 6 seconds");
  verb.add_flag("--profile", request.profile, "Time each layer and pass, in further steps");
  add_option(verb, "--trace", "FILE|-", request.flags.outputs.trace,
             "Write a step's timeline in Chrome's trace format, for Perfetto");
  verb.add_flag("--no-fuse", request.no_fuse, "Run each layer as a kernel of its own");
  add_option(verb, "--weights", "FILE", request.weights, "safetensors, with PyTorch's names and layouts");
  add_option(verb, "--input", "FILE", request.input, "safetensors, with `input`, and `labels` for training");
  add_option(verb, "--save-output", "FILE", request.save_output, "Write the last step's `output`");
  add_option(verb, "--save-weights", "FILE", request.save_weights, "Write the weights after the last step");
}

void add_training_options(CLI::App& train, Request& request) {
  add_option(train, "--optimizer", "sgd|adam|adamw", request.optimizer, "The default is sgd");
  add_option(train, "--learning-rate", "X", request.learning_rate,
             "The default depends on the model and the optimizer");
  add_option(train, "--momentum", "X", request.momentum, "For sgd; the default is 0");
  add_option(train, "--weight-decay", "X", request.weight_decay, "The default is 0, and 0.01 for adamw");
  add_option(train, "--loss-scale", "dynamic|none|X", request.loss_scale,
             "The default is dynamic for f16, and else none");
  add_option(train, "--epochs", "N", request.epochs, "Time this many passes over a table, in place of steps");
  add_option(train, "--rows", "N", request.rows,
             "Train by epochs over a table of this many; the default is 2000000");
  train.add_flag("--full-batch", request.full_batch, "Train by epochs, with one update for the whole table");
}

void add_llama_options(CLI::App& verb, Request& request) {
  add_option(verb, "--prompt-tokens", "N", request.prompt_tokens,
             "Of each of a Llama's sequences; the default is 100");
  add_option(verb, "--output-tokens", "N", request.output_tokens,
             "Of each of a Llama's sequences; the default is 100");
  add_option(verb, "--quantize", "none|int4", request.quantize, "Round a Llama's weights to 4 bits");
}

void add_decoder_options(CLI::App& verb, Request& request) {
  add_option(verb, "--group", "N", request.group,
             "Weights that share a scale: 32, 64, 128 or 256 (default: the largest up to 128 that fits)");
  verb.add_flag("--exact-activations", request.exact_activations,
                "On a CPU, do not round the input of a 4-bit product to 8 bits");
  add_option(verb, "--cache-dtype", "TYPE", request.cache_dtype,
             "Of the KV cache; the default is --dtype, but 16 bits beside 4-bit weights");
  add_option(verb, "--chunk", "N", request.chunk, "Tokens of a sequence in one step of the prefill");
}

void add_model_verbs(CLI::App& app, Request& request, TfFlags& tf_flags) {
  CLI::App& describe =
      add_model_verb(app, request, "describe", "Count a model's parameters, FLOPs and memory");
  add_option(describe, "--mode", "infer|train", request.mode,
             "One forward pass (the default), or one training step");
  add_llama_options(describe, request);
  CLI::App& train = add_model_verb(app, request, "train", "Time training steps");
  add_run_options(train, request);
  add_training_options(train, request);
  train.get_option("--epochs")->excludes("--steps");
  train.get_option("MODEL")->required(false);  // --model may name it.
  tf_flags.add_to(train);
  add_run_options(add_model_verb(app, request, "infer", "Time forward passes"), request);
}

void add_generate_verb(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, "generate", "Time a Llama's greedy generation");
  verb.add_option("MODEL", request.subjects, "A preset that `flopwatch list` names, or a Hugging Face folder")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  verb.get_option("--dtype")->description(
      "Of activations and float weights; the default is f32 on a CPU, and f16 on a GPU");
  add_option(verb, "--batch", "N,...", request.batches, "Sequences at once; the default is 1");
  add_llama_options(verb, request);
  const CLI::callback_t set_prompts = [&request](const CLI::results_t& texts) {
    for (const std::string& text : texts) request.prompts.push_back(numbers_of("--prompt-ids", text));
    return true;
  };
  verb.add_option("--prompt-ids", set_prompts,
                  "In place of random ones; repeat it for each sequence of a batch")
      ->type_name("N,...")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  add_decoder_options(verb, request);
  add_option(verb, "--runs", "N", request.runs,
             "Timed generations; the default is 6, or what fits in 60 seconds");
  add_option(verb, "--parallel", "tensor|pipeline", request.parallel,
             "Under mpirun, split the model by heads (the default) or by layers");
  add_rank_options(verb, request);
  verb.add_flag("--random-weights", request.random_weights, "Read only the folder's config.json");
  verb.add_flag("--profile", request.profile, "Time each kernel of a chunk and of a decode step");
  add_option(verb, "--save-output", "FILE", request.save_output,
             "Write the logits of each new token, as `output`");
}

void add_collective_verb(CLI::App& app, Request& request) {
  CLI::App& verb =
      add_verb(app, request, "collective", "Under mpirun: check and time exchanges between the ranks");
  verb.add_option("names", request.subjects, "all-reduce, all-gather or broadcast; the default is all three");
  add_option(verb, "--min-bytes", "SIZE", request.min_bytes, "Such as 8, 4K or 1M; the default is 8");
  add_option(verb, "--max-bytes", "SIZE", request.max_bytes, "The default is 128M");
  add_option(verb, "--factor", "N", request.size_factor, "From one size to the next; the default is 4");
  add_timeout_option(verb, request);
}

void add_suite_verb(CLI::App& app, Request& request) {
  CLI::App& suite =
      add_verb(app, request, "suite", "Run a named set of benchmarks; --json FILE lets it resume");
  suite.add_option("name", request.subjects, "cnn, mixed, mlp, kernels or llm")
      ->required()
      ->expected(1)
      ->allow_extra_args(false);
  suite.get_option("--dtype")->description(
      "In place of the suite's own types; a list is set against its first");
  suite.add_flag("--quick", request.quick, "Smaller batches and fewer steps: a few minutes on a small CPU");
  suite.add_flag("--list", request.list, "Show the cases and their expected times, and run nothing");
}

void add_replay_verb(CLI::App& app, Request& request) {
  CLI::App& verb = add_verb(app, request, "replay", "Check and time the kernels that an application logged");
  verb.add_option("files", request.subjects,
                  "Logs of oneDNN, MIOpen, rocBLAS or hipBLASLt, benchdnn's batch files, ops or CSV; - is "
                  "standard input")
      ->required();
  verb.get_option("--dtype")->description("In place of the logged types");
  verb.add_flag("--list", request.list, "Show the ops and their counts, and run nothing");
  add_option(verb, "--top", "N", request.top,
             "Only the ops with the most logged time, or else the most FLOPs");
  add_option(verb, "--batch", "N,...", request.batches,
             "In place of that of convolutions and inner products");
  detail::add_op_flags(verb, request.flags);
}

void add_estimate_verb(CLI::App& app, Request& request) {
  CLI::App& verb = add_model_verb(app, request, "estimate",
                                  "Bound a model's throughput and memory on devices; runs nothing");
  add_option(verb, "--mode", "train|infer|generate", request.mode,
             "The default is generate for a Llama, and else train");
  add_option(verb, "--on", "DEVICE,...", request.on,
             "Names of devices, result files or CSV files; the default is all devices, ranked");
  add_option(verb, "--devices", "FILE,...", request.device_files,
             "Result files or CSV files, whose devices join the built-in ones");
  add_training_options(verb, request);
  add_llama_options(verb, request);
  add_decoder_options(verb, request);
}

void add_report_verb(CLI::App& app, Request& request) {
  CLI::App& verb = *app.add_subcommand("report", "Draw result files as one HTML page");
  verb.parse_complete_callback([&request] { request.verb = "report"; });
  verb.add_option("files", request.subjects, "As --json writes them")->required();
  add_option(verb, "-o,--output,--html", "FILE|-", request.flags.outputs.html, "The default is report.html");
  add_option(verb, "--title", "TEXT", request.title, "The page's heading");
  verb.add_flag("--no-published", request.no_published, "Leave out the published figures of other devices");
}

void add_diff_verb(CLI::App& app, Request& request) {
  CLI::App& diff = *app.add_subcommand(
      "diff", "Compare two result files, or two benchmark programs, and exit with 1 on a regression");
  diff.parse_complete_callback([&request] { request.verb = "diff"; });
  diff.add_option("old-and-new", request.subjects,
                  "Two files; with --run two programs, then -- and arguments for both")
      ->required();
  diff.add_flag("--run", request.run_programs, "Run the two in turn, in fresh processes");
  diff.add_flag("--across-threads", request.across_threads,
                "Pair results that differ only in their thread count")
      ->excludes("--run");
  diff.add_flag("--allow-unsure", request.allow_unsure,
                "Exit with 0, and not 4, where the data cannot decide");
  add_option(diff, "--threshold", "PERCENT", request.threshold,
             "Such as 3% or 0.03; the default is 5%, and 2% with --run");
  add_option(diff, "--max-time", "SECONDS", request.flags.max_seconds, "For all of --run; the default is 60");
  add_option(diff, "--seed", "N", request.flags.seed, "For the order of the two in each pair");
  add_option(diff, "--markdown", "FILE|-", request.flags.outputs.markdown, "Write the table as Markdown too");
}

}  // namespace

std::optional<Request> parse_arguments(int count, const char* const* arguments) {
  Request request;
  TfFlags tf_flags;
  CLI::App app("Measures deep-learning throughput. With no command it gives a tour of about a minute.",
               "flopwatch");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "flopwatch " + detail::version_text(), "Show the version");
  add_common(app, request);
  add_verb(app, request, "info", "Show the machine, the backend and its roofs");
  add_verb(app, request, "list", "Show the built-in models");
  add_op_verbs(app, request);
  add_model_verbs(app, request, tf_flags);
  add_generate_verb(app, request);
  add_collective_verb(app, request);
  add_suite_verb(app, request);
  add_replay_verb(app, request);
  add_estimate_verb(app, request);
  add_diff_verb(app, request);
  add_report_verb(app, request);
  // CLI11 would hand what follows -- back to the top level, so it is taken off first.
  const std::span words(arguments, static_cast<std::size_t>(count));
  const bool is_diff = count > 1 && std::string_view(words[1]) == "diff";
  const auto dashes = is_diff ? std::ranges::find(words, std::string_view("--")) : words.end();
  if (!detail::parse_line(app, static_cast<int>(dashes - words.begin()), arguments)) return std::nullopt;
  if (dashes != words.end()) request.program_arguments.assign(dashes + 1, words.end());
  request.flags.command_line.assign(words.begin(), words.end());
  if (request.verb == "train") tf_flags.apply(app, request);
  request.trace = !request.flags.outputs.trace.empty();
  if (request.flags.become_repeat()) request.save_output = request.save_weights = "";
  const bool has_own_type = request.verb == "suite" || request.verb == "generate" ||
                            request.verb == "replay" || request.verb == "estimate" || request.verb == "info";
  if (has_own_type && !detail::is_given(app, "--dtype")) request.dtypes.clear();
  // From here on, each type has the one name that results give it.
  for (std::string& name : request.dtypes) {
    const detail::Precision precision =
        detail::in_context([] { return "--dtype"; }, [&] { return detail::parse_precision(name); });
    name = detail::precision_name(precision.dtype, precision.math);
  }
  if (request.verb == "estimate" && !detail::is_given(app, "--mode")) request.mode.clear();
  return request;
}

}  // namespace flopwatch::command
