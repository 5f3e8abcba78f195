#pragma once

// The runs of a kernel on one fill.

#include <algorithm>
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

#include "flopwatch/check/device_digest.hpp"
#include "flopwatch/check/judge.hpp"
#include "flopwatch/check/op_buffers.hpp"
#include "flopwatch/core/result.hpp"

namespace flopwatch::detail {

/// Downloads the picked elements of an operand that starts at `data`, with near ones in one transfer.
inline std::vector<double> download_picks(const AnyBackend& device, void* data, DType dtype,
                                          const Picks& picks) {
  constexpr Index widest_gap = 16384;
  constexpr Index longest = Index{1} << 20;
  const auto offset = [&](std::size_t place) { return picks.offsets[picks.in_memory_order(place)]; };
  std::vector<double> values(picks.offsets.size());
  std::vector<std::byte> window;
  for (std::size_t place = 0, end = 1; place < values.size(); ++end) {
    const Index first = offset(place);
    if (end < values.size() && offset(end) - offset(end - 1) <= widest_gap && offset(end) - first < longest)
      continue;
    const Index size = size_of(dtype);
    const Index bytes = (offset(end - 1) + 1 - first) * size;
    window.resize(std::max(window.size(), to_size(bytes)));
    device.download(window.data(), offset_by(data, first * size), bytes);
    visit_dtype(dtype, [&]<class T>(T) {
      for (; place < end; ++place)
        values[picks.in_memory_order(place)] =
            convert_element<double>(reinterpret_cast<const T*>(window.data())[offset(place) - first]);
    });
  }
  return values;
}

class Trial {
 public:
  Trial(const OpBuffers& buffers, const Slice& slice, const Storages& storages, Fill fill,
        Placement placement, std::uint64_t seed)
      : buffers_(&buffers),
        slice_(&slice),
        storages_(&storages),
        fill_(fill),
        placement_(placement),
        seed_(seed) {}

  /// Every run has the same input. Outputs and workspace start as NaN and as large numbers in turn.
  Check run(const Kernel& kernel, int repeats) {
    for (run_ = 1; run_ <= repeats && check_.passed; ++run_) {
      check_.elements = 0;
      load();
      buffers_->device().fill(buffers_->workspace().data(), unwritten(), buffers_->workspace().bytes());
      {
        const BoundKernel bound(kernel, *buffers_, placement_);
        bound();
        buffers_->device().synchronize();
        if (const auto where = bound.packed() ? bound.packed()->damage(buffers_->device()) : std::nullopt)
          fail(concat("it wrote ", *where, " of the packed operand"));
      }
      inspect_all(numerics_of(kernel, buffers_->op()));
    }
    return check_;
  }

 private:
  [[nodiscard]] const Operands& operands() const { return buffers_->op().operands(); }
  [[nodiscard]] std::uint8_t unwritten() const { return run_ % 2 == 1 ? poison : finite_poison; }

  [[nodiscard]] bool is_replaced(std::size_t input) const {
    return placement_ == Placement::in_place &&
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
               run_ == 2 ? ", or a use of the output's old contents" : "");
    check_.message =
        concat(what, run_ > 1 ? late : "", " (", buffers_->op().text(), ", ", enum_name(fill_), " data, ",
               shared && placement_ == Placement::in_place ? "in place, " : "", "seed ", seed_, ')');
  }

  void load() {
    data_.clear();
    loaded_.clear();
    for (std::size_t i = 0; i < operands().size(); ++i) {
      buffers_->load(i, data_.emplace_back(buffers_->op(), i, (*storages_)[i], fill_, seed_, unwritten()));
      loaded_.push_back(operands()[i].access == Access::read && !is_replaced(i) ? digest_of(i)
                                                                                : std::nullopt);
    }
  }

  [[nodiscard]] std::optional<OperandDigest> digest_of(std::size_t position) const {
    return digest_on_device(buffers_->device(), operands()[position],
                            buffers_->buffer(buffers_->home(position, placement_)).data());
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

  [[nodiscard]] std::vector<Judgement> compare(const Numerics& numerics) const {
    const auto input = [this](std::size_t position, std::span<const Index> offsets) {
      return data_[position].at(offsets);
    };
    const auto output = [this](std::size_t position, const Picks& picks) {
      return download_picks(buffers_->device(), buffers_->buffer(buffers_->home(position, placement_)).data(),
                            operands()[position].dtype, picks);
    };
    return judge_outputs(buffers_->op(), *slice_, Oracle({*storages_, input}, fill_, numerics), output,
                         fill_ == Fill::sparse && run_ == 1);
  }

  void inspect_all(const Numerics& numerics) {
    const AnyBackend& device = buffers_->device();
    if (const auto where = buffers_->workspace().damage(device))
      fail(concat("it wrote ", *where, " of its workspace"));
    const std::uint64_t digest_before = std::exchange(digest_, 0);
    std::vector<std::string> flaws(operands().size());
    for (std::size_t i = 0; i < flaws.size(); ++i)
      flaws[i] = is_replaced(i) || is_sound_on_device(i) ? "" : read_back(i);
    // The oracle keeps no answers, so it runs again, but only for outputs that differ from the last run's.
    if (run_ == 1 || digest_ != digest_before) judged_ = compare(numerics);
    for (std::size_t i = 0; i < flaws.size(); ++i) {
      if (const auto where = buffers_->buffer(i).damage(device))
        fail(concat("it wrote ", *where, " of ", operands()[i].name));
      if (check_.passed) add_verdict(flaws[i], judged_[i]);
    }
  }

  void add_verdict(const std::string& flaw, const Judgement& judged) {
    check_.elements += judged.checked;
    check_.error = std::max(check_.error, judged.error);
    if (!flaw.empty()) fail(flaw + judged.extent);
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
  /// untouched. Gives the first flaw.
  std::string read_back(std::size_t position) {
    const Operand& operand = operands()[position];
    const std::size_t home = buffers_->home(position, placement_);
    const Index size = size_of(operand.dtype);
    std::string flaw;
    // Each download from a GPU is a wait, so it takes many chunks.
    const Index at_once = is_queued(buffers_->device().info()) ? 32 : 1;
    std::vector<std::byte> window;
    std::span<const std::byte> left;
    data_[home].for_each_chunk([&](Index first, std::span<const std::byte> old) {
      if (left.empty()) {
        window.resize(
            to_size(std::min(at_once * std::ssize(old), buffers_->buffer(home).bytes() - (first * size))));
        buffers_->device().download(window.data(), offset_by(buffers_->buffer(home).data(), first * size),
                                    std::ssize(window));
        left = window;
      }
      const std::span<const std::byte> now = left.first(old.size());
      left = left.subspan(old.size());
      if (operand.access != Access::read) add_to_digest(now);
      const bool plainly_sound = operand.access == Access::read
                                     ? std::memcmp(now.data(), old.data(), now.size()) == 0
                                     : operand.pitch == 0 && all_finite(now, operand.dtype);
      for (Index i = 0; !plainly_sound && flaw.empty() && i < std::ssize(now) / size; ++i) {
        flaw = flaw_of(position, first + i, now.subspan(to_size(i * size), to_size(size)),
                       old.subspan(to_size(i * size), to_size(size)));
      }
    });
    return flaw;
  }

  void add_to_digest(std::span<const std::byte> bytes) {
    digest_ = split_mix(digest_) ^
              std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }

  [[nodiscard]] std::string flaw_of(std::size_t position, Index offset, std::span<const std::byte> now,
                                    std::span<const std::byte> old) const {
    const Operand& operand = operands()[position];
    const auto name = [&] { return element_name(operand, (*storages_)[position].described_offset(offset)); };
    const bool same = std::ranges::equal(now, old);
    if (operand.access == Access::read) return same ? "" : "it changed the input " + name();
    if (operand.pitch != 0 && offset % operand.pitch >= operand.shape.back())
      return same ? "" : "it wrote between the rows, at " + name();
    if (all_finite(now, operand.dtype)) return {};
    return name() +
           (same ? " was not written, or was computed from its old contents or from memory out of bounds"
                 : " is not finite");
  }

  const OpBuffers* buffers_;
  const Slice* slice_;
  const Storages* storages_;
  Fill fill_;
  Placement placement_;
  std::uint64_t seed_;
  int run_ = 1;
  std::vector<TestData> data_;
  std::vector<std::optional<OperandDigest>> loaded_;  ///< Of each large input, before the run.
  std::vector<Judgement> judged_;
  std::uint64_t digest_ = 0;  ///< Of this run's outputs.
  Check check_{.passed = true};
};

}  // namespace flopwatch::detail
