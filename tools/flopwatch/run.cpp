// Turns a request into cases, runs them and reports.

#include <algorithm>
#include <array>
#include <atomic>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "baseline.hpp"
#include "collective_job.hpp"
#include "default_page.hpp"
#include "devices.hpp"
#include "estimate_job.hpp"
#include "flopwatch/bench/suite/tour.hpp"
#include "flopwatch/cli/energy_options.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/cli/op_options.hpp"
#include "flopwatch/cli/run_and_report.hpp"
#include "flopwatch/io/autotune_folder.hpp"
#include "flopwatch/ops/parse.hpp"
#include "flopwatch/report/batch_sweep.hpp"
#include "generate_job.hpp"
#include "overview.hpp"
#include "replay_job.hpp"
#include "request.hpp"
#include "suite_job.hpp"
#include "tensor_files.hpp"
#include "training_flags.hpp"

namespace flopwatch::command {
namespace {

std::vector<std::string> dtypes_with_roofs(const Request& request) {
  return request.flags.no_roofline ? std::vector<std::string>{} : request.dtypes;
}

/// The tour writes a report unasked, where it can and where that replaces nothing but an earlier report.
std::string tour_page(const Request& request) {
  const detail::OutputPaths& outputs = request.flags.outputs;
  if (!request.verb.empty() || !outputs.html.empty()) return outputs.html;
  const std::string page = "flopwatch-tour.html";
  const bool is_free = detail::Errors().attempt([&] {
    require_no_foreign_page(page);
    for (const auto& [flag, path] : outputs.named()) detail::require_apart(page, "the tour", path, flag);
    detail::require_writable(page);
    const detail::OutputLock trial(page);
  });
  return is_free ? page : "";
}

/// Empty if the user has no such folder. The XDG specification ignores a path that is not absolute.
std::filesystem::path cache_folder() {
  const auto variable = [](const char* name) {
    return std::filesystem::path(detail::environment_variable(name).value_or(""));
  };
  if (variable("XDG_CACHE_HOME").is_absolute()) return variable("XDG_CACHE_HOME") / "flopwatch";
  return variable("HOME").is_absolute() ? variable("HOME") / ".cache" / "flopwatch" : "";
}

/// Only the first rank prints and writes.
Console console_for(const Request& request) {
  if (request.ranks.rank() != 0) return {};
  detail::OutputPaths paths = request.flags.outputs;
  const std::string journal = suite_file(request);
  if (!journal.empty()) paths.json.clear();
  return Console(paths, {.others = tensor_outputs(request), .journal = journal});
}

class Job {
 public:
  Job(const Request& request, const std::atomic<bool>& stop, Console& console)
      : request_(&request),
        stop_(&stop),
        console_(&console),
        files_(request),
        baseline_(request),
        ranks_(request.ranks),
        devices_(make_devices(request, ranks_)),
        energy_(detail::energy_from(request.flags.energy)),
        dtypes_(request.dtypes),
        repeating_(detail::repeating_of(request.flags)) {
    repeating_.choices = request.autotune_cache;
    if (dtypes_.empty()) dtypes_ = {detail::usual_generation_dtype(devices_.front().info())};
    detail::require_between("--max-time", request.flags.max_seconds.value_or(1), 1e-9, 1e9);
    for (const AnyBackend& device : devices_) {
      for (const std::string& dtype : dtypes_) add_cases(device, parse_precision(dtype));
    }
    first_type_ = cases_.front().header.dtype;
    detail::require_distinct(cases_);
    baseline_.require_twins(cases_);
    if (ranks_.size() > 1) std::ranges::for_each(cases_, detail::skip_only_jointly);
    if (!request.flags.only.empty()) detail::keep_only(cases_, request.flags.only);
  }

  int run() {
    const DeviceInfo device = devices_.front().info();
    if (is_tour()) begin_tour();
    for (const std::string& remark : request_->remarks) console_->print(remark + '\n');
    detail::TypeSpeedups speedups(first_type_);
    const auto complete = [&](Result& result) {
      speedups.add(result);
      baseline_.add_scaling_to(result);
      return true;
    };
    const auto finish = [&](std::span<const Result> results, detail::Errors&) {
      if (cases_.size() == 1 && results.front().status == Status::skipped && !*stop_)
        detail::cannot_run(results.front().reason);
      report(device, results);
      if (is_tour()) end_tour();
    };
    return detail::run_and_report(cases_, *console_,
                                  {.libraries = device.libraries,
                                   .label = request_->flags.label,
                                   .stop = stop_,
                                   .ranks = ranks_,
                                   .repeating = repeating_,
                                   .complete = complete,
                                   .save = [&](detail::Errors& errors) { files_.save(errors); },
                                   .report = finish});
  }

 private:
  [[nodiscard]] bool is_tour() const { return request_->verb.empty(); }

  void add_cases(const AnyBackend& device, Precision precision) {
    const std::string& verb = request_->verb;
    if (verb == "matmul" || verb == "conv" || verb == "op") {
      add_op_cases(device, precision);
      return;
    }
    if (is_tour()) {
      for (detail::Case& one : detail::tour_cases(device, precision.dtype, run_options(precision)))
        cases_.push_back(std::move(one));
      return;
    }
    if (verb == "generate") {
      add_generation_cases(device, precision);
      return;
    }
    const Network network = make_network(*request_);
    for (const std::optional<Index> batch : batches_of(*request_)) {
      RunOptions options = run_options(precision);
      options.batch = batch;
      detail::Case one = detail::model_case(device, network, precision.dtype,
                                            verb == "train" ? Mode::training : Mode::inference, options);
      one.run = [this, run = one.run] {
        std::vector<Result> results = run();
        if (const std::optional<std::string> line = detail::total_line(results.front()))
          console_->print(*line + "\n\n");
        return results;
      };
      cases_.push_back(std::move(one));
    }
  }

  void add_generation_cases(const AnyBackend& device, Precision precision) {
    const Llama model = make_llama(*request_, !request_->random_weights);
    GenerateOptions options = generate_options(*request_);
    options.logits = files_.logits();
    options.math = precision.math;
    options.ranks = ranks_;
    if (!request_->parallel.empty())
      options.split = detail::in_context([] { return "--parallel"; },
                                         [&] { return detail::parse_enum<Split>(request_->parallel); });
    options.stop = stop_;
    options.autotune_cache = request_->autotune_cache;
    options.energy = energy_;
    options.on_progress = [this](const Progress& progress) { console_->show_progress(progress, false); };
    for (const std::optional<Index> batch : batches_of(*request_)) {
      options.batch = batch;
      cases_.push_back(detail::generation_case(device, model, precision.dtype, options));
    }
  }

  void add_op_cases(const AnyBackend& device, Precision precision) {
    const std::string& verb = request_->verb;
    BenchmarkOptions usual{.measure = {.max_seconds = 2, .min_samples = 6}};
    usual.energy = energy_;
    usual.autotune_cache = request_->autotune_cache;
    std::vector<BenchmarkOptions> by_cache = detail::options_from(request_->flags, usual, *stop_);
    for (BenchmarkOptions& options : by_cache) cut_into_passes(options);
    for (const std::string& subject : request_->subjects) {
      for (const std::string& pass : request_->passes) {
        std::vector<std::string> words{verb == "op" ? subject : detail::concat(verb, ' ', subject)};
        if (pass != "forward") words.push_back("pass=" + pass);
        words.insert(words.end(), request_->fields.begin(), request_->fields.end());
        if (precision.math == Math::tf32) words.emplace_back("math=tf32");
        const Op op = parse_op(detail::join(words, " "), precision.dtype);
        for (const BenchmarkOptions& options : by_cache)
          cases_.push_back(detail::op_case(device, op, options));
      }
    }
  }

  /// A sensor's window would be read in each pass, so a run with energy has one.
  void cut_into_passes(BenchmarkOptions& options) {
    constexpr double least_pass_seconds = 0.25;
    const detail::EnergyFlags& energy = request_->flags.energy;
    if (options.measure.once || energy.on || energy.assumed_watts || energy.window_seconds ||
        !energy.command.empty())
      return;
    const double seconds = repeating_.case_seconds = options.measure.max_seconds;
    repeating_.passes = static_cast<Index>(std::clamp(seconds / least_pass_seconds, 1.0, 8.0));
    options.search_seconds = seconds / 2;
    options.measure.max_seconds = seconds / static_cast<double>(repeating_.passes);
  }

  RunOptions run_options(Precision precision) {
    const Request& request = *request_;
    RunOptions options{
        .steps = request.epochs ? request.epochs : request.steps,
        .warmup = request.warmup,
        .max_seconds = request.flags.max_seconds,
        .optimizer = optimizer_of(request),
        .seed = request.flags.seed,
        .fuse = !request.no_fuse,
        .profile = request.profile || request.trace,
        .tensors = files_.tensors(),
        .roofline = !request.flags.no_roofline,
        .math = precision.math,
        .stop = stop_,
        .on_progress = [this](const Progress& progress) { console_->show_progress(progress, !is_tour()); }};
    options.loss_scale = parse_loss_scale(request.loss_scale);
    options.table = table_of(request);
    options.ranks = ranks_;
    options.one_rank_baseline = request.baseline.empty();
    options.autotune_cache = request_->autotune_cache;
    options.energy = energy_;
    return options;
  }

  void report(const DeviceInfo& device, std::span<const Result> results) {
    for (const Result& result : results) {
      if (request_->profile && !result.profile.empty())
        console_->print(result.id + '\n' + profile_table(result.profile) + '\n');
    }
    if (!is_tour())
      console_->print(device_line(device, devices_.size() == 1) +
                      (dtypes_.size() == 1 ? ", " + results[0].dtype : "") + '\n');
    console_->print(results_table(results) + batch_sweep_summary(results));
    for (const Result& result : results) {
      if (!request_->prompts.empty() && !result.tokens.empty())
        console_->print("tokens: " + detail::join(result.tokens.front(), ",") + '\n');
    }
  }

  /// The idle power comes first, since the roofs and the kernels heat the device before the first model.
  void begin_tour() {
    detail::chosen_sensor(energy_, devices_.front().info(), true).idle_watts(stop_);
    console_->print(machine_text(devices_.front(), dtypes_with_roofs(*request_)) + '\n');
  }

  void end_tour() {
    console_->print("\nNext: `flopwatch train resnet50 --profile`, or `flopwatch --help`.\n");
    if (const std::string& page = request_->flags.outputs.html;
        !page.empty() && !detail::is_standard_output(page))
      console_->print(detail::concat("Charts: open ", detail::printable(page), " in a browser.\n"));
  }

  const Request* request_;
  const std::atomic<bool>* stop_;
  Console* console_;
  TensorFiles files_;
  BaselineFile baseline_;
  Ranks ranks_;
  std::vector<AnyBackend> devices_;
  EnergyOptions energy_;
  std::vector<std::string> dtypes_;
  detail::Repeating repeating_;
  std::string first_type_;  ///< As results name it.
  std::vector<detail::Case> cases_;
};

}  // namespace

void require_repeatable(const Request& request) {
  if (detail::repeating_of(request.flags).processes == 1) return;
  if (request.ranks.size() > 1)
    detail::bad_input("--repeat cannot start several ranks; run mpirun again instead");
  constexpr std::array verbs{"", "matmul", "conv", "op", "train", "infer", "generate"};
  if (std::ranges::count(verbs, request.verb) == 0)
    detail::bad_input("--repeat is for matmul, conv, op, train, infer and generate, not for ", request.verb);
}

int run(Request request, const std::atomic<bool>& stop) {
  const std::string& repeat_output = request.flags.repeat_output;
  request.autotune_cache = repeat_output.empty()
                               ? open_autotune_cache(cache_folder(), {.retune = request.retune})
                               : open_autotune_cache(detail::choices_beside(repeat_output));
  if (repeat_output.empty()) request.flags.outputs.html = tour_page(request);
  Console console = console_for(request);
  if (request.flags.start_cpu) detail::move_to_cpu(*request.flags.start_cpu);
  // The verbs that run nothing need no device, but refuse a bad one that is asked for.
  const bool counts = request.verb == "list" || request.verb == "describe";
  if (counts && (!request.backend.empty() || request.device != 0 || !request.threads.empty()))
    make_devices(request);
  if (request.verb == "info") {
    const AnyBackend backend = make_devices(request).front();
    const DeviceInfo device = backend.info();
    const bool lists_all = request.dtypes.empty() && !request.flags.no_roofline;
    console.print(lists_all ? machine_text(backend, {"f32"}, other_native_types(backend))
                            : machine_text(backend, dtypes_with_roofs(request)));
    for (const std::string& warning : device.warnings) console.print("warning: " + warning + '\n');
    console.outputs().write_results(device.libraries, {});
  } else if (request.verb == "list") {
    const std::vector<Result> models = list_models(console);
    console.outputs().write_results({}, models);
  } else if (request.verb == "describe") {
    const std::vector<Result> counted = describe_model(request, console);
    console.outputs().write_results({}, counted);
  } else if (request.verb == "estimate") {
    estimate_model(request, console);
  } else if (request.verb == "collective") {
    return run_collectives(request, stop, console);
  } else if (request.verb == "replay") {
    return ReplayJob(request, stop, console).run();
  } else if (request.verb == "suite") {
    return SuiteJob(request, stop, console).run();
  } else {
    return Job(request, stop, console).run();
  }
  return detail::exit_status::done;
}

}  // namespace flopwatch::command
