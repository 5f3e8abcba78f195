#pragma once

// A Llama on a device, ready to generate. The ids and the position stay there, so a step needs nothing from
// the host.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/progress.hpp"
#include "flopwatch/models/bound_program.hpp"
#include "flopwatch/models/communicator.hpp"
#include "flopwatch/models/kernel_cache.hpp"
#include "flopwatch/models/llama/counts.hpp"
#include "flopwatch/models/llama/load.hpp"

namespace flopwatch::detail {

/// For each position, the cosines and then the sines.
inline HostTensor rope_rotations(const Llama& model, Index positions) {
  const Index half = model.head_size / 2;
  std::vector<double> table(to_size(positions * model.head_size));
  for (Index i = 0; i < half; ++i) {
    const double frequency = std::pow(model.rope_theta, -static_cast<double>(i) / static_cast<double>(half));
    for (Index position = 0; position < positions; ++position) {
      table[to_size((2 * half * position) + i)] = std::cos(static_cast<double>(position) * frequency);
      table[to_size((2 * half * position) + half + i)] = std::sin(static_cast<double>(position) * frequency);
    }
  }
  return {{positions, model.head_size}, table};
}

class Decoder {
 public:
  using Report = std::function<void(Stage, Index done, Index total)>;

  /// The kernels are chosen and checked first, while the weights do not take up the memory. A share needs a
  /// communicator, but exchanges nothing yet.
  Decoder(AnyBackend device, const Llama& model, const DecoderSetup& setup, const Search& search,
          const Report& report, Communicator* communicator = nullptr)
      : device_(std::move(device)),
        communicator_(communicator),
        setup_(setup),
        vocabulary_(model.vocabulary),
        layout_(model, setup),
        programs_(lower_generation(model, setup, layout_)) {
    choose_kernels(model, search, report);
    allocate(model);
    LlamaLoader loader(device_, model, setup, weights_.get(), search.check.seed);
    loader.load_ends(layout_);
    for (Index layer = 0; layer < layout_.share.layers.count; ++layer) {
      search.throw_if_stopped();
      report(Stage::loading, layer, layout_.share.layers.count);
      loader.load_block(layout_.share.layers.first + layer, layout_.blocks[to_size(layer)]);
    }
    upload(device_, address(layout_.rotations),
           rope_rotations(model, setup.capacity()).to(accumulator_of(setup.dtype)));
    device_.synchronize();
    for (BoundProgram& step : steps_) {
      if (!step.program().calls.empty()) step.capture_step(device_, verdicts_.warnings);
    }
  }

  [[nodiscard]] const DecoderPrograms& programs() const { return programs_; }
  [[nodiscard]] const Verdicts& verdicts() const { return verdicts_; }
  [[nodiscard]] const DecoderMemory& memory() const { return memory_; }

  /// One for each sequence, of the prompt's length, with ids of the vocabulary.
  void set_prompts(const std::vector<std::vector<Index>>& prompts) {
    std::vector<std::int32_t> ids(to_size(setup_.batch * setup_.capacity()));
    for (Index row = 0; row < setup_.batch; ++row) {
      std::ranges::transform(prompts[to_size(row)], ids.begin() + (row * setup_.capacity()),
                             [](Index id) { return static_cast<std::int32_t>(id); });
    }
    device_.upload(address(layout_.ids), ids.data(), layout_.ids.bytes);
  }

  // Each of these only enqueues. The last chunk gives the first new token, and each decode one more.
  void rewind() { device_.fill(address(layout_.position), 0, layout_.position.bytes); }
  void prefill(Index chunk) { steps_[chunk + 1 < setup_.chunks() ? 0 : 1].run_step(); }
  void decode() { steps_[2].run_step(); }

  /// The new ones of each sequence.
  [[nodiscard]] std::vector<std::vector<Index>> tokens() const {
    const HostTensor ids =
        download(device_, address(layout_.ids), DType::i32, {setup_.batch, setup_.capacity()});
    std::vector<std::vector<Index>> rows;
    for (Index row = 1; row <= setup_.batch; ++row) {
      const auto end = ids.elements<std::int32_t>().begin() + (row * setup_.capacity());
      rows.emplace_back(end - setup_.output_tokens, end);
    }
    return rows;
  }

  /// Those that the last token was picked from.
  [[nodiscard]] HostTensor logits() const {
    if (setup_.part.is(Split::pipeline))
      communicator_->exchange().broadcast(address(layout_.logits), layout_.logits.bytes,
                                          setup_.part.ranks - 1);
    return download(device_, address(layout_.logits), accumulator_of(setup_.dtype),
                    {setup_.batch, vocabulary_});
  }

  /// Of the prefill's last chunk and of a decode step. After a generation, both run on a full cache.
  [[nodiscard]] std::vector<ProfileRow> profile(Index chunks, Index steps) const {
    std::vector<ProfileRow> rows = steps_[1].profile(device_, chunks);
    for (ProfileRow& row : steps_[2].profile(device_, steps)) rows.push_back(std::move(row));
    return rows;
  }

 private:
  [[nodiscard]] void* address(const Slot& slot) const { return offset_by(sequences_.get(), slot.offset); }

  void choose_kernels(const Llama& model, Search search, const Report& report) {
    search.cache = Cache::cold_weights;
    search.most_cold_bytes = layout_.weight_bytes + layout_.cache_bytes;
    search.spare_bytes = spare_bytes(device_, estimate_footprint(model, setup_, device_.info()));
    KernelCache kernels;
    for (Program* const program : {&programs_.early_chunk, &programs_.last_chunk, &programs_.decode}) {
      const Verdicts own = kernels.assign(
          device_, *program, search, [&](Index done, Index total) { report(Stage::preparing, done, total); });
      add_verdicts(verdicts_, own);
      if (communicator_ != nullptr) communicator_->bind(*program);
      steps_.emplace_back(*program);
    }
  }

  /// The steps never run together, so they share one arena.
  void allocate(const Llama& model) {
    Index arena_bytes = 0;
    for (const BoundProgram& step : steps_) arena_bytes = std::max(arena_bytes, step.arena_bytes());
    memory_ = {layout_.weight_bytes, layout_.cache_bytes,
               layout_.sequence_bytes - layout_.cache_bytes + arena_bytes};
    if (const std::optional<Index> free = device_.free_bytes(); free && memory_.total() > *free) {
      cannot_run(printable(model.name), " needs ", format_bytes(memory_.total()),
                 " with its kernels' workspace; ", format_bytes(*free),
                 " are free. Use a smaller batch or chunk.");
    }
    weights_ = allocate_zeroed(device_, layout_.weight_bytes);
    sequences_ = allocate_zeroed(device_, layout_.sequence_bytes);
    arena_ = allocate_zeroed(device_, arena_bytes);
    for (BoundProgram& step : steps_) {
      step.place(
          [weights = weights_.get(), sequences = sequences_.get(), arena = arena_.get()](Region region) {
            if (region == Region::arena) return arena;
            return region == Region::parameters ? weights : sequences;
          });
    }
  }

  AnyBackend device_;
  Communicator* communicator_;
  DecoderSetup setup_;
  Index vocabulary_;
  LlamaLayout layout_;
  DecoderPrograms programs_;
  Verdicts verdicts_{.check = Check{.passed = true}};
  DecoderMemory memory_;
  DeviceMemory weights_;
  DeviceMemory sequences_;
  DeviceMemory arena_;
  std::vector<BoundProgram> steps_;  ///< In the order of DecoderPrograms.
};

}  // namespace flopwatch::detail
