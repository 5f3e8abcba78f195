#pragma once

// Keeps operands cold by giving each call another copy of them. So nothing is flushed, and nothing but the
// kernel runs between two calls.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "flopwatch/tune/cache_mode.hpp"
#include "flopwatch/tune/timed_inputs.hpp"

namespace flopwatch::detail {

inline bool is_cold(const Operand& operand, Cache cache) {
  return cache == Cache::cold || (cache == Cache::cold_weights && operand.weights);
}

/// Whether the op leaves so much of the operand untouched that whole copies would not fill a cache.
inline bool is_sparsely_used(const Operand& operand) {
  return touched_bytes(operand) < stored_bytes(operand) - (stored_bytes(operand) / 10);
}

/// The most that one RotatingKernel allocates, but for what packing adds to a sparsely used operand.
inline Index rotation_bytes(const DeviceInfo& info, const Op& op, Cache cache,
                            Index most_cold_bytes = largest_index) {
  if (cache == Cache::hot) return 0;
  Index bytes = 2 * std::min(beyond_cache_bytes(info), most_cold_bytes);
  for (const Operand& operand : op.operands()) {
    if (is_cold(operand, cache) && is_sparsely_used(operand)) bytes = sum({bytes, stored_bytes(operand)});
  }
  return bytes;
}

/// A kernel that is ready to be timed. Each call gets other values in all inputs that are not constant.
///
/// A cold operand takes its places in a long stretch of memory in turn. If the op uses it whole, they lie
/// side by side. If it uses it sparsely, as an embedding does its table, they overlap.
class RotatingKernel {
 public:
  /// What an input holds: `data` from element number `shift` on.
  struct Contents {
    const TestData* data;
    Index shift;
  };

  /// The kernel and the inputs must outlive it, and their workspace must be large enough. An operand comes
  /// back after `most_cold_bytes` of others, if that is sooner than a cache takes to lose it.
  RotatingKernel(const Kernel& kernel, TimedInputs& inputs, Cache cache,
                 Index most_cold_bytes = largest_index)
      : kernel_(&kernel),
        inputs_(&inputs),
        bound_(kernel, inputs.buffers(), inputs.buffers().timed_placement()),
        arguments_(bound_.arguments()) {
    const DeviceInfo info = inputs.buffers().device().info();
    window_bytes_ = is_queued(info) || kernel.alignment.value_or(0) > 64 ? tensor_alignment : 64;
    const std::vector<Piece> pieces = cold_pieces(inputs.buffers().op(), cache);
    Index touched = 0;
    for (const Piece& piece : pieces) touched += piece.touched;
    const Index beyond = std::min(beyond_cache_bytes(info), most_cold_bytes);
    // Otherwise one call alone pushes its data out.
    if (touched > 0 && touched < beyond) {
      for (const Piece& piece : pieces) {
        // Places that overlap get twice the room that their bytes would fill.
        add_ring(piece, piece.overlaps ? (2 * (beyond / tensor_alignment) * piece.touched / touched) + 1
                                       : divide_up(beyond, touched));
      }
    }
    for (std::size_t i = 0; i < arguments_.operands->size(); ++i) {
      if (!inputs.slides(i) || ring_of(i) != nullptr) continue;
      // Neighbours slide in opposite directions, so that no pair of their elements meets twice.
      const Index first = i % 2 == 0 ? 0 : inputs.windows() - 1;
      sliding_.push_back({i, offset_by(arguments_.pointers[i], first * window_bytes_),
                          i % 2 == 0 ? window_bytes_ : -window_bytes_});
    }
  }

  void operator()() { run(*kernel_); }

  /// Gives the next call to `kernel`, which must take its operands in the same layout.
  void run(const Kernel& kernel) { kernel.run(advance()); }

  /// Moves on to the operands of the next call.
  const Arguments& advance() {
    const Index window = inputs_->next_window();
    for (const Slide& slide : sliding_)
      arguments_.pointers[slide.position] = offset_by(slide.first, window * slide.step_bytes);
    for (Ring& ring : rings_) {
      ring.current += ring.step;
      if (ring.current >= ring.count) ring.current -= ring.count;
      if (ring.current == 0 && ring.slides) ring.window = (ring.window + 1) % inputs_->windows();
      for (const std::size_t i : ring.positions)
        arguments_.pointers[i] =
            offset_by(ring.memory.get(), (ring.current * ring.stride) + (ring.window * window_bytes_));
    }
    return arguments_;
  }

  /// The same for a call that will be checked. Packed weights that overlap have no known values, so it gets
  /// the packed operand itself.
  const Arguments& advance_to_known() {
    advance();
    for (const Ring& ring : rings_) {
      const std::size_t i = ring.positions.front();
      if (ring.is_garbled) arguments_.pointers[i] = bound_.arguments().pointers[i];
    }
    return arguments_;
  }

  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] TimedInputs& inputs() const { return *inputs_; }

  /// Those of the last call.
  [[nodiscard]] const Arguments& arguments() const { return arguments_; }

  /// Whether any call reads what `TimedInputs::renew` writes.
  [[nodiscard]] bool needs_renewal() const { return rings_.empty() || !sliding_.empty(); }

  /// Where an operand starts in the first window. Null for one that is cold or packed.
  [[nodiscard]] void* first_address(std::size_t position) const {
    const bool packed =
        kernel_->packing && kernel_->packing->operand == (*arguments_.operands)[position].name;
    if (packed || ring_of(position) != nullptr) return nullptr;
    const auto slide = std::ranges::find(sliding_, position, &Slide::position);
    return slide == sliding_.end() ? arguments_.pointers[position] : slide->first;
  }

  /// For an input of the last call that no call changes.
  [[nodiscard]] Contents contents(std::size_t position) const {
    const Ring* const ring = ring_of(position);
    const auto from = [&](const void* start) {
      const auto bytes = reinterpret_cast<std::uintptr_t>(arguments_.pointers[position]) -
                         reinterpret_cast<std::uintptr_t>(start);
      return static_cast<Index>(bytes) / size_of((*arguments_.operands)[position].dtype);
    };
    if (ring == nullptr) return {&inputs_->data(position), from(bound_.arguments().pointers[position])};
    if (!ring->data) return {&inputs_->data(position), 0};
    return {&*ring->data, from(ring->memory.get())};
  }

 private:
  static constexpr Index block_bytes = Index{1} << 20;

  /// An input that slides in its own buffer.
  struct Slide {
    std::size_t position;
    void* first;
    Index step_bytes;
  };

  /// The memory of one cold operand, or of those that share it.
  struct Piece {
    const void* source;
    Index bytes;
    Index touched;  ///< Rounded up to the alignment.
    bool overlaps;
    bool packed;
    std::vector<std::size_t> positions{};
  };

  /// `count` places for an operand, `stride` bytes apart, which the calls take in turn.
  struct Ring {
    DeviceMemory memory;
    Index stride;
    Index count;
    Index step;
    std::vector<std::size_t> positions;
    bool slides;                     ///< Each lap starts one window further in.
    bool is_garbled;                 ///< It holds pieces of a packed operand.
    std::optional<TestData> data{};  ///< What it repeats, unless each place has a copy of the same operand.
    Index current = 0;
    Index window = 0;
  };

  [[nodiscard]] const Ring* ring_of(std::size_t position) const {
    const auto found = std::ranges::find_if(
        rings_, [&](const Ring& ring) { return std::ranges::count(ring.positions, position) > 0; });
    return found == rings_.end() ? nullptr : &*found;
  }

  [[nodiscard]] std::vector<Piece> cold_pieces(const Op& op, Cache cache) const {
    std::vector<Piece> pieces;
    for (std::size_t i = 0; i < op.operands().size(); ++i) {
      const Operand& operand = op.operands()[i];
      if (!is_cold(operand, cache) || touched_bytes(operand) == 0) continue;
      auto piece = std::ranges::find(pieces, arguments_.pointers[i], &Piece::source);
      if (piece == pieces.end()) {
        const std::optional<Packing>& packing = kernel_->packing;
        const bool packed = packing && packing->operand == operand.name;
        const Index bytes = packed ? packing->bytes : stored_bytes(operand);
        const bool overlaps = is_sparsely_used(operand) && (!packed || packing->values_only);
        const Index touched = overlaps ? std::min(touched_bytes(operand), bytes) : bytes;
        piece = pieces.insert(
            piece, {arguments_.pointers[i], bytes, round_up(touched, tensor_alignment), overlaps, packed});
      }
      piece->positions.push_back(i);
    }
    return pieces;
  }

  void add_ring(const Piece& piece, Index count) {
    const AnyBackend& device = inputs_->buffers().device();
    const std::size_t position = piece.positions.front();
    // Neighbouring places would let a prefetcher fetch the next call's data. Steps of the golden ratio also
    // keep a place that overlaps farthest from those of the last calls.
    Index step = static_cast<Index>(0.381966011 * static_cast<double>(count)) + 1;
    while (std::gcd(step, count) != 1) ++step;
    const Index stride = piece.overlaps ? tensor_alignment : piece.touched;
    const bool slides = inputs_->slides(position);
    const Index bytes = ((count - 1) * stride) + piece.bytes + (slides ? sliding_bytes : 0);
    Ring& ring = rings_.emplace_back(Ring{device.allocate(bytes), stride, count, step % count,
                                          piece.positions, slides, piece.packed && piece.overlaps});
    std::vector<std::byte> pattern;
    if (piece.packed || ((*arguments_.operands)[position].constant && !piece.overlaps)) {
      pattern.resize(to_size(piece.overlaps ? std::min(piece.bytes, block_bytes) : stride));
      device.download(pattern.data(), piece.source, std::min(piece.bytes, std::ssize(pattern)));
    } else {
      const std::span<const std::byte> drawn = ring.data.emplace(inputs_->draw(position, bytes)).pattern();
      pattern.assign(drawn.begin(), drawn.end());
    }
    repeat_pattern(device, pattern, ring.memory.get(), bytes);
  }

  const Kernel* kernel_;
  TimedInputs* inputs_;
  BoundKernel bound_;
  Arguments arguments_;
  Index window_bytes_ = 0;
  std::vector<Slide> sliding_;
  std::vector<Ring> rings_;
};

}  // namespace flopwatch::detail
