#pragma once

// The runs of a kernel on one fill.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/check/completion.hpp"
#include "flopwatch/check/coverage.hpp"
#include "flopwatch/check/device_digest.hpp"
#include "flopwatch/check/op_buffers.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch::detail {

/// What a trial runs on, and how far it looks.
struct TrialPlan {
  DataChoice data{};
  Placement placement = Placement::apart;
  int repeats = 1;
  bool all = false;       ///< It compares all of the output, and not only the slice.
  bool thorough = false;  ///< It also tries the least alignment, and watches for work outside the call.
};

class Trial {
 public:
  Trial(OpBuffers& buffers, const Slice& slice, const Storages& storages, TrialPlan plan)
      : buffers_(&buffers), slice_(&slice), storages_(&storages), plan_(std::move(plan)) {}

  /// Every run has the same input. Outputs and workspace start as NaN and as large numbers in turn.
  Check run(const Kernel& kernel) {
    const AnyBackend& device = buffers_->device();
    threads_ = checking_threads(device.info(), kernel.from_user);
    std::optional<CompletionWatch> completion;
    if (plan_.thorough) completion.emplace(device, buffers_->op());
    for (run_ = 1; run_ <= plan_.repeats && check_.passed; ++run_) {
      check_.elements = 0;
      alignment_ = plan_.thorough && run_ == 2 ? least_alignment(kernel) : tensor_alignment;
      buffers_->align_to(alignment_);
      load();
      device.fill(buffers_->workspace().data(), unwritten(), buffers_->workspace().bytes());
      Arguments arguments;
      {
        const BoundKernel bound(kernel, *buffers_, plan_.placement);
        arguments = bound.arguments();
        if (completion) completion->start(arguments);
        {
          const PoisonedSurroundings poisoned(*buffers_, bound);
          bound();
        }
        if (completion) completion->finish(arguments);
        device.synchronize();
        if (const auto where = bound.packed() ? bound.packed()->damage(device) : std::nullopt)
          fail(concat("it wrote ", *where, " of the packed operand"));
      }
      inspect_all(numerics_of(kernel, buffers_->op()));
      // That explains whatever else was found.
      if (const std::string_view fault = completion ? completion->fault(arguments) : ""; !fault.empty()) {
        check_ = {.passed = true};
        fail(std::string(fault));
      }
    }
    buffers_->align_to(tensor_alignment);
    return check_;
  }

  /// Whether an output of the last run is 0 in many places, as behind a ReLU.
  [[nodiscard]] bool has_many_zeros() const {
    return std::ranges::any_of(judged_, [](const Judgement& one) { return 8 * one.zeros > one.checked; });
  }

 private:
  /// The first of each kind in one operand. Empty if there is none.
  struct Flaw {
    std::string misplaced{};   ///< A write to an input, or between the rows.
    std::string not_finite{};  ///< It is a fault only if the reference is finite.
  };

  [[nodiscard]] const Operands& operands() const { return buffers_->op().operands(); }
  [[nodiscard]] std::uint8_t unwritten() const { return run_ % 2 == 1 ? poison : finite_poison; }

  [[nodiscard]] Index least_alignment(const Kernel& kernel) const {
    return std::max<Index>(kernel.alignment.value_or(tensor_alignment),
                           is_queued(buffers_->device().info()) ? 16 : 1);
  }

  [[nodiscard]] bool is_replaced(std::size_t input) const {
    return plan_.placement == Placement::in_place &&
           std::ranges::count(operands(), operands()[input].name, &Operand::may_replace) > 0;
  }

  /// Keeps the first failure.
  void fail(const std::string& what, double error = unbounded_error) {
    if (!check_.passed) return;
    check_.passed = false;
    check_.error = error;
    const bool shared =
        std::ranges::any_of(operands(), [](const Operand& operand) { return !operand.may_replace.empty(); });
    const std::string late =
        concat("; that was in run ", run_, ", after right ones on the same input, so suspect a race",
               run_ == 2 ? ", or a use of the output's old contents" : "",
               alignment_ < tensor_alignment ? ", or a need for more `alignment` than its traits state" : "");
    const std::string_view data =
        plan_.data.fill == Fill::hard ? plan_.data.hard.name : enum_name(plan_.data.fill);
    check_.message = concat(what, run_ > 1 ? late : "", " (", buffers_->op().text(), ", ", data, " data, ",
                            shared && plan_.placement == Placement::in_place ? "in place, " : "", "seed ",
                            plan_.data.seed, ')');
  }

  void load() {
    loaded_.clear();
    for (std::size_t i = 0; i < operands().size(); ++i) {
      const auto make = [&] { return TestData(buffers_->op(), i, (*storages_)[i], plan_.data, unwritten()); };
      if (run_ == 1) data_.push_back(make());
      if (run_ > 1 && operands()[i].access == Access::write) data_[i] = make();
      buffers_->load(i, data_[i], threads_);
      loaded_.push_back(operands()[i].access == Access::read && !is_replaced(i) ? digest_of(i)
                                                                                : std::nullopt);
    }
  }

  [[nodiscard]] std::optional<OperandDigest> digest_of(std::size_t position) const {
    return digest_on_device(buffers_->device(), operands()[position],
                            buffers_->buffer(buffers_->home(position, plan_.placement)).data());
  }

  /// Returns true if the device can tell by itself that `read_back` would find no flaw.
  bool is_sound_on_device(std::size_t position) {
    const Operand& operand = operands()[position];
    if (operand.access != Access::read && operand.pitch != 0) return false;
    const std::optional<OperandDigest> now = digest_of(position);
    if (!now) return false;
    if (const std::optional<OperandDigest>& before = loaded_[position]) return now->hash == before->hash;
    digest_ = split_mix(digest_) ^ now->hash;
    return now->finite;
  }

  /// The same for host memory that several threads can read, where no later run needs the output's hash.
  [[nodiscard]] bool is_sound_on_threads(std::size_t position) const {
    const Operand& operand = operands()[position];
    if (threads_ == 1 || (operand.access != Access::read && plan_.repeats > 1)) return false;
    const std::size_t home = buffers_->home(position, plan_.placement);
    const auto* const start = static_cast<const std::byte*>(buffers_->buffer(home).data());
    std::atomic<bool> is_sound = true;
    data_[home].for_each_chunk(
        [&](Index first, std::span<const std::byte> old) {
          if (!is_plainly_sound(operand, {start + (first * size_of(operand.dtype)), old.size()}, old))
            is_sound = false;
        },
        threads_);
    return is_sound;
  }

  static bool is_plainly_sound(const Operand& operand, std::span<const std::byte> now,
                               std::span<const std::byte> old) {
    return operand.access == Access::read ? std::memcmp(now.data(), old.data(), now.size()) == 0
                                          : operand.pitch == 0 && all_finite(now, operand.dtype);
  }

  [[nodiscard]] Judgements compare(const Numerics& numerics) const {
    const auto input = [this](std::size_t position, std::span<const Index> offsets) {
      return data_[position].at(offsets);
    };
    const auto output = [this](std::size_t position, const Picks& picks) {
      return download_picks(buffers_->device(),
                            buffers_->buffer(buffers_->home(position, plan_.placement)).data(),
                            operands()[position].dtype, picks);
    };
    return judge_call(buffers_->op(), *slice_,
                      Oracle({*storages_, input, threads_}, plan_.data.fill, numerics), output, plan_.all,
                      plan_.data.seed, plan_.data.fill == Fill::sparse && run_ == 1);
  }

  void inspect_all(const Numerics& numerics) {
    const AnyBackend& device = buffers_->device();
    if (const auto where = buffers_->workspace().damage(device))
      fail(concat("it wrote ", *where, " of its workspace"));
    const std::uint64_t digest_before = std::exchange(digest_, 0);
    std::vector<Flaw> flaws(operands().size());
    for (std::size_t i = 0; i < flaws.size(); ++i) {
      // The other fills show whether it changes its inputs.
      const bool skipped = plan_.data.fill == Fill::hard && operands()[i].access == Access::read;
      if (!skipped && !is_replaced(i) && !is_sound_on_device(i) && !is_sound_on_threads(i))
        flaws[i] = read_back(i);
    }
    // The oracle keeps no answers, so it runs again, but only for outputs that differ from the last run's.
    if (run_ == 1 || digest_ != digest_before) judged_ = compare(numerics);
    for (std::size_t i = 0; i < flaws.size(); ++i) {
      if (const auto where = buffers_->buffer(i).damage(device))
        fail(concat("it wrote ", *where, " of ", operands()[i].name));
      if (check_.passed) add_verdict(flaws[i], judged_[i]);
    }
  }

  void add_verdict(const Flaw& flaw, const Judgement& judged) {
    check_.elements += judged.checked;
    check_.error = std::max(check_.error, judged.error);
    if (!flaw.misplaced.empty()) fail(flaw.misplaced + judged.extent);
    // Hard data may have an answer that is not finite outside the slice alone.
    if (!flaw.not_finite.empty() && judged.all_finite &&
        (plan_.data.fill != Fill::hard || is_finite_case(plan_.data.hard)))
      fail(flaw.not_finite + judged.extent);
    if (judged.wrong == 0) return;
    const bool near_miss = !is_product(buffers_->op()) &&
                           buffers_->op().data().error_scale == ErrorScale::own && judged.error < 1000;
    fail(concat(judged.worst, judged.extent, judged.bits.empty() ? "" : "; ", judged.bits,
                near_miss
                    ? "; if the op has long sums, set its output's `terms`, and if they cancel, its `values`"
                    : ""),
         judged.error);
  }

  /// Looks at every element: an input must be unchanged, an output finite, and the gaps between its rows
  /// untouched.
  Flaw read_back(std::size_t position) {
    const Operand& operand = operands()[position];
    const std::size_t home = buffers_->home(position, plan_.placement);
    const Index size = size_of(operand.dtype);
    Flaw flaw;
    const GuardedBuffer& buffer = buffers_->buffer(home);
    const DeviceInfo info = buffers_->device().info();
    // Each download from a GPU is a wait, so it takes many chunks. Host memory is read where it lies.
    const Index at_once = is_queued(info) ? 32 : 1;
    std::vector<std::byte> window;
    std::span<const std::byte> left;
    if (is_on_host(info)) left = {static_cast<const std::byte*>(buffer.data()), to_size(buffer.bytes())};
    data_[home].for_each_chunk([&](Index first, std::span<const std::byte> old) {
      if (left.empty()) {
        window.resize(to_size(std::min(at_once * std::ssize(old), buffer.bytes() - (first * size))));
        buffers_->device().download(window.data(), offset_by(buffer.data(), first * size),
                                    std::ssize(window));
        left = window;
      }
      const std::span<const std::byte> now = left.first(old.size());
      left = left.subspan(old.size());
      if (operand.access != Access::read && plan_.repeats > 1) add_to_digest(now);
      const bool plainly_sound = is_plainly_sound(operand, now, old);
      // One element that is not finite is enough, and the gaps of an operand that has none need no look.
      const auto goes_on = [&] {
        return flaw.misplaced.empty() && (flaw.not_finite.empty() || operand.pitch != 0);
      };
      for (Index i = 0; !plainly_sound && goes_on() && i < std::ssize(now) / size; ++i)
        note_flaw(flaw, position, first + i, now.subspan(to_size(i * size), to_size(size)),
                  old.subspan(to_size(i * size), to_size(size)));
    });
    return flaw;
  }

  void add_to_digest(std::span<const std::byte> bytes) {
    digest_ = split_mix(digest_) ^
              std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }

  void note_flaw(Flaw& flaw, std::size_t position, Index offset, std::span<const std::byte> now,
                 std::span<const std::byte> old) const {
    const Operand& operand = operands()[position];
    const auto name = [&] { return element_name(operand, (*storages_)[position].described_offset(offset)); };
    const bool same = std::ranges::equal(now, old);
    if (operand.access == Access::read) {
      if (!same) flaw.misplaced = "it changed the input " + name();
    } else if (operand.pitch != 0 && offset % operand.pitch >= operand.shape.back()) {
      if (!same) flaw.misplaced = "it wrote between the rows, at " + name();
    } else if (flaw.not_finite.empty() && !all_finite(now, operand.dtype)) {
      flaw.not_finite =
          name() +
          (same ? " was not written, or was computed from its old contents or from memory out of bounds"
                : " is not finite");
    }
  }

  OpBuffers* buffers_;
  const Slice* slice_;
  const Storages* storages_;
  TrialPlan plan_;
  Index alignment_ = tensor_alignment;
  int threads_ = 1;
  int run_ = 1;
  std::vector<TestData> data_;
  std::vector<std::optional<OperandDigest>> loaded_;  ///< Of each large input, before the run.
  Judgements judged_;
  std::uint64_t digest_ = 0;  ///< Of this run's outputs.
  Check check_{.passed = true};
};

}  // namespace flopwatch::detail
