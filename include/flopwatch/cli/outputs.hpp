#pragma once

// The files and streams that a command line names, from their first check to their last write.

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <iostream>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/cli/autosave.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/cli/run_flags.hpp"
#include "flopwatch/io/google_json.hpp"
#include "flopwatch/io/trace_json.hpp"
#include "flopwatch/probes/machine.hpp"
#include "flopwatch/report/html.hpp"
#include "flopwatch/report/tables.hpp"
#include "flopwatch/system/process.hpp"

namespace flopwatch::detail {

using Libraries = std::map<std::string, std::string>;

struct OutputOptions {
  NamedPaths others{};    ///< Further files that the caller writes. They are checked and locked too.
  std::string journal{};  ///< A --json file that a suite locks and writes itself, in place of `paths.json`.
  Build build = this_build;
};

class Outputs {
 public:
  /// Writes nothing, as befits every rank but the first.
  Outputs() = default;

  /// Throws now if an output could not be written later, would destroy another, or belongs to another run.
  Outputs(const OutputPaths& paths, const OutputOptions& options)
      : build_(options.build), named_(paths.named()) {
    named_.insert(named_.end(), options.others.begin(), options.others.end());
    for (auto one = named_.begin(); one != named_.end(); ++one) {
      require_apart(one->second, "--json", options.journal, one->first);
      for (auto other = named_.begin(); other != one; ++other)
        require_apart(one->second, other->first, other->second, one->first);
      if (one->second != "-") require_writable(one->second);
      if (one->second == "-" && !is_open_for_writing(1))
        bad_input(one->first, " names standard output, which is closed");
    }
    // Only now, since a lock could take the number of a /dev/fd/N that is not open.
    for (const auto& [flag, path] : named_) {
      if (path != "-") locks_.emplace_back(path);
    }
    add(paths.json, results_json, GrowingResults::Format::json);
    add(paths.csv, results_csv, GrowingResults::Format::csv);
    add(paths.markdown, results_markdown);
    add(paths.google_json, results_google_json);
    add(paths.html,
        [](const Machine& machine, std::span<const Result> all) { return results_html(machine, all); });
    // A run that failed or was interrupted has no profile, and leaves the file as it was.
    add(paths.trace, [](const Machine&, std::span<const Result> all) {
      return std::ranges::any_of(all, has_timeline) ? results_trace_json(all) : "";
    });
    has_journal_ = !options.journal.empty();
    autosave_.emplace(files_, has_journal_);
  }

  [[nodiscard]] bool empty() const { return named_.empty() && !has_journal_; }

  [[nodiscard]] bool uses_standard_output() const {
    return std::ranges::any_of(named_, [](const auto& output) { return is_standard_output(output.second); });
  }

  /// Makes the results so far outlast a kill. Each call gives those of the last, and any new ones behind
  /// them.
  void keep(const Libraries& libraries, std::span<const Result> results) {
    if (!autosave_ || results.size() == autosave_->count()) return;
    autosave_->keep(machine_with(libraries, results.subspan(autosave_->count())), results);
  }

  /// The suite's own file lacks results, so they are rescued as if there were none.
  void lose_journal() {
    has_journal_ = false;
    lost_ = true;
  }

  /// Writes each result file. One that fails does not keep the others from being written.
  void write_files(const Libraries& libraries, std::span<const Result> results, Errors& errors) {
    if (!autosave_) return;
    autosave_->end();
    write_each(files_, libraries, results, errors);
  }

  /// Likewise for the streams. They come last, since one may wait for its reader. If any output has failed
  /// and no JSON file has the results, the error then names one that does.
  void write_streams(const Libraries& libraries, std::span<const Result> results, Errors& errors) {
    if (!autosave_) return;
    write_each(streams_, libraries, results, errors);
    if (empty() && !std::cout && !is_closed_pipe(1)) {  // The table was the only output.
      errors.add(ErrorKind::cannot_run, "standard output cannot be written");
      lost_ = true;
    }
    if (!lost_ || has_json_ || has_journal_ || results.empty()) {
      autosave_->remove_partial();
    } else if (const std::filesystem::path path =
                   autosave_->rescue(machine_with(libraries, results), results);
               !path.empty()) {
      errors.add(ErrorKind::cannot_run, "the results are in " + quoted_path(path));
    }
  }

  /// For a verb that has all its results at once.
  void write_results(const Libraries& libraries, std::span<const Result> results) {
    Errors errors;
    write_each(files_, libraries, results, errors);
    write_each(streams_, libraries, results, errors);
    errors.throw_if_any();
  }

  static void write(const std::string& path, const std::string& text) {
    if (!is_standard_output(path)) {
      write_file_atomically(path, text);
      return;
    }
    make_output_binary();
    errno = 0;
    if (!(std::cout << text << std::flush))
      cannot_run("standard output cannot be written: ", last_system_error());
  }

 private:
  void add(const std::string& path, ResultFormat format, std::optional<GrowingResults::Format> growth = {}) {
    if (!path.empty())
      (path == "-" || is_written_in_place(path) ? streams_ : files_).push_back({path, format, growth});
  }

  const Machine& machine_with(const Libraries& libraries, std::span<const Result> results) {
    if (!machine_) {
      machine_ = probe_machine(build_);
      machine_->libraries = libraries;
    }
    for (const Result& result : results)
      machine_->libraries.insert(result.libraries.begin(), result.libraries.end());
    return *machine_;
  }

  void write_each(const std::vector<ResultOutput>& outputs, const Libraries& libraries,
                  std::span<const Result> results, Errors& errors) {
    for (const ResultOutput& output : outputs) {
      const bool written = errors.attempt([&] {
        const std::string text = output.format(machine_with(libraries, results), results);
        if (!text.empty()) write(output.path, text);
      });
      has_json_ = has_json_ || (written && output.growth == GrowingResults::Format::json);
      // The reader of standard output may have stopped at what it wanted.
      lost_ = lost_ || (!written && !(is_standard_output(output.path) && is_closed_pipe(1)));
    }
  }

  Build build_;
  NamedPaths named_;
  std::list<OutputLock> locks_;
  std::vector<ResultOutput> files_;
  std::vector<ResultOutput> streams_;
  std::optional<Autosave> autosave_;
  std::optional<Machine> machine_;
  bool has_journal_ = false;
  bool has_json_ = false;  ///< The final results were written as JSON.
  bool lost_ = false;      ///< An output could not be written.
};

}  // namespace flopwatch::detail
