#pragma once

// Warnings are sentences for people, each with a code for programs. This file is C++17.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/text.hpp"

namespace flopwatch {

/// The cause of a warning. The wording of a warning may change, and its code does not.
enum class WarningCode : std::uint8_t {
  other,               ///< It came from a program, a backend or a file that gave no code.
  few_samples,         ///< There are too few samples for an interval.
  few_rounds,          ///< There are too few rounds for a verdict.
  wide_interval,       ///< The samples vary too much for a precise median.
  drift,               ///< The last third of the samples differs from the first.
  work_removed,        ///< The body is so quick that the compiler may have removed its work.
  lazy_body,           ///< The body is too quick for the work that it states.
  subnormals,          ///< The arithmetic met subnormal numbers.
  overflow,            ///< The arithmetic overflowed.
  busy_machine,        ///< Threads waited for a CPU while they were timed.
  oversubscribed,      ///< There are more threads or ranks than CPUs or GPUs.
  unused_cpus,         ///< The ranks may use less than half of a host's CPUs.
  host_bound,          ///< The device's time includes waiting for the host.
  clock_dropped,       ///< The device's clock fell while it was timed.
  low_clock,           ///< The device ran far below its top clock.
  no_graph,            ///< The step could not be captured as a graph.
  device_fault,        ///< The device had a fault, so no further case ran on it.
  unoptimized,         ///< flopwatch's kernels were compiled without optimisation.
  idle_matrix_units,   ///< As built, flopwatch's kernels leave the GPU's matrix units idle.
  reference_backend,   ///< The reference backend understates the CPU.
  kernel_note,         ///< The kernel has a warning of its own, such as that it emulates its type.
  fallback,            ///< One of flopwatch's kernels stood in for the vendor's.
  kernel_rejected,     ///< A kernel of the vendor's failed its check.
  kernel_not_tried,    ///< A kernel was left out for lack of memory.
  unchecked,           ///< The op has no reference, so it was not checked.
  single_call,         ///< It was a single call, with no search and no check.
  no_baseline,         ///< There is no baseline to compare with.
  cache_mode_ignored,  ///< The cache mode had no effect on this work.
  skipped_flops,       ///< Some of the FLOPs counted are padding, or are saved by the algorithm.
  roof_withheld,       ///< The share of the roof is withheld.
  skipped_updates,     ///< Gradients overflowed, so some steps made no update.
  no_profile,          ///< There is no profile, since the loss did not stay finite.
  no_efficiency,       ///< There is no scaling efficiency, since the run on one rank failed.
  tokens_differ,       ///< The runs of a generation gave different tokens.
  lost_laps,           ///< A Meter lost some laps.
  overlapping_laps,    ///< A Meter's recorded times add up to more than the wall time.
  wrong_sensor,        ///< The energy is the CPU's, and the work ran on another device.
  energy_rate,         ///< The work ran at another rate while its power was read.
  winograd_bound,      ///< An estimate is for direct convolutions, which Winograd's algorithm can beat.
  loose_bound,         ///< An estimate lacks one of the device's rates.
  doubtful_roofs,      ///< An estimate rests on roofs that may be too low.
  fits_narrowly,       ///< An estimated run barely fits in memory.
  does_not_fit,        ///< An estimated run does not fit in memory.
  ops_left_out,        ///< A replay left out some ops, as it was asked to.
  different_setup,     ///< Two sets of results differ in their machine or settings.
  undecided,           ///< A comparison of two files or programs ended without a verdict on some results.
  program_failed,      ///< One of two programs that were compared failed.
  reused_inputs,    ///< The kernel is quicker on values that it has met, so each call was timed on new ones.
  slow_start,       ///< The first samples were slower than the rest, and were left out.
  no_winner,        ///< A tuning was stopped before it had the rounds that a winner needs.
  missing_repeats,  ///< Some of the processes of --repeat gave no timing of this work.

};

/// A list of sentences that also knows the code of each.
class Warnings : public std::vector<std::string> {
 public:
  /// Sentences that are given like this, or by `push_back`, have the code `other`.
  using std::vector<std::string>::vector;
  // NOLINTNEXTLINE(google-explicit-constructor): any list of sentences is one of warnings
  Warnings(std::vector<std::string> sentences) : std::vector<std::string>(std::move(sentences)) {}

  /// A sentence that is added again keeps its first code.
  [[gnu::noinline]] void add(WarningCode code, const std::string& sentence) {
    if (2 * used_slots_ >= slots_.size()) grow();
    fill_slot(detail::concat(static_cast<char>(code), sentence));
    push_back(detail::concat(sentence));
  }

  /// Adds each of `more` with its code, and with `prefix` in front.
  [[gnu::noinline]] void append(const Warnings& more, std::string_view prefix = {}) {
    for (const std::string& sentence : more) add(more.code_of(sentence), detail::concat(prefix, sentence));
  }

  /// Returns the code of one of the sentences.
  [[nodiscard]] WarningCode code_of(std::string_view sentence) const {
    if (slots_.empty()) return WarningCode::other;
    const std::string& entry = slots_[slot_of(sentence)];
    return entry.empty() ? WarningCode::other : static_cast<WarningCode>(entry.front());
  }

  /// Returns whether any of the sentences has this code.
  [[nodiscard]] bool has(WarningCode code) const {
    bool found = false;
    for (const std::string& sentence : *this) found = found || code_of(sentence) == code;
    return found;
  }

 private:
  /// Returns the slot that holds the sentence, or else the free one where it belongs.
  [[nodiscard, gnu::noinline]] std::size_t slot_of(std::string_view sentence) const {
    std::size_t slot = std::hash<std::string_view>()(sentence) % slots_.size();
    while (!slots_[slot].empty() && std::string_view(slots_[slot]).substr(1) != sentence)
      slot = (slot + 1) % slots_.size();
    return slot;
  }

  [[gnu::noinline]] void fill_slot(std::string entry) {
    std::string& slot = slots_[slot_of(std::string_view(entry).substr(1))];
    if (!slot.empty()) return;
    slot.swap(entry);
    ++used_slots_;
  }

  [[gnu::noinline]] void grow() {
    std::vector<std::string> entries(slots_.empty() ? 4 : 2 * slots_.size());
    entries.swap(slots_);
    used_slots_ = 0;
    for (std::string& entry : entries) {
      if (!entry.empty()) fill_slot(std::move(entry));
    }
  }

  /// A hash table with linear probing, at most half full. A slot is empty, or holds a code in one byte and
  /// then its sentence, so the list may be sorted or cut like any vector. A standard map would add to the
  /// compile time of every file that measures.
  std::vector<std::string> slots_;
  std::size_t used_slots_ = 0;
};

namespace detail {

[[gnu::noinline]] inline void add_warning(Warnings& warnings, WarningCode code,
                                          std::initializer_list<Part> parts) {
  warnings.add(code, concat_all(parts));
}

}  // namespace detail
}  // namespace flopwatch
