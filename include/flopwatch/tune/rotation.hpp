#pragma once

// Keeps operands cold by giving each call another copy of them. So nothing is flushed, and nothing but the
// kernel runs between two calls.

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "flopwatch/check/op_buffers.hpp"
#include "flopwatch/tune/cache_mode.hpp"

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

/// A kernel that is ready to be timed on what the buffers now hold.
///
/// Operands that the op uses whole get copies. One that it uses sparsely, such as an embedding's table, is a
/// window that slides over a longer stretch of its random values, so that each call meets other addresses.
class RotatingKernel {
 public:
  /// The kernel and the buffers must outlive it, and their workspace must be large enough. An operand comes
  /// back after `most_cold_bytes` of others, if that is sooner than a cache takes to lose it.
  RotatingKernel(const Kernel& kernel, const OpBuffers& buffers, Cache cache,
                 Index most_cold_bytes = largest_index)
      : kernel_(&kernel), bound_(kernel, buffers, buffers.timed_placement()), arguments_(bound_.arguments()) {
    std::vector<Piece> whole;
    std::vector<Piece> sparse;
    Index touched = 0;
    for (Piece& piece : cold_pieces(buffers.op(), cache)) {
      touched += piece.touched;
      (piece.slides ? sparse : whole).push_back(std::move(piece));
    }
    const Index beyond = std::min(beyond_cache_bytes(buffers.device().info()), most_cold_bytes);
    if (touched == 0 || touched >= beyond) return;  // One call alone pushes its data out.
    const Index calls = divide_up(beyond, touched);
    if (!whole.empty()) replicate(buffers.device(), whole, calls);
    for (const Piece& piece : sparse) {
      // Windows overlap, so they get twice the room that their bytes would fill.
      stretch(buffers.device(), piece, 2 * (beyond / tensor_alignment) * piece.touched / touched);
    }
  }

  void operator()() { run(*kernel_); }

  /// Gives the next call to `kernel`, which must take its operands in the same layout.
  void run(const Kernel& kernel) {
    for (Ring& ring : rings_) {
      ring.current += ring.step;
      if (ring.current >= ring.count) ring.current -= ring.count;
      for (const Place& place : ring.places)
        arguments_.pointers[place.position] =
            offset_by(ring.memory.get(), (ring.current * ring.stride) + place.offset);
    }
    kernel.run(arguments_);
  }

 private:
  static constexpr Index block_bytes = Index{1} << 20;

  struct Place {
    std::size_t position;
    Index offset;
  };

  /// The memory of one cold operand, or of those that share it.
  struct Piece {
    const void* source;
    Index bytes;
    Index touched;  ///< Rounded up to the alignment.
    bool slides;
    std::vector<std::size_t> positions{};
  };

  /// `count` places for some operands, `stride` bytes apart, which the calls take in turn.
  struct Ring {
    DeviceMemory memory;
    Index stride;
    Index count;
    Index step;
    std::vector<Place> places{};
    Index current = 0;
  };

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
        const bool slides = is_sparsely_used(operand) && (!packed || packing->values_only);
        const Index touched = slides ? std::min(touched_bytes(operand), bytes) : bytes;
        piece = pieces.insert(piece,
                              {arguments_.pointers[i], bytes, round_up(touched, tensor_alignment), slides});
      }
      piece->positions.push_back(i);
    }
    return pieces;
  }

  Ring& add_ring(const AnyBackend& device, Index bytes, Index stride, Index count) {
    // Neighbouring places would let a prefetcher fetch the next call's data. Steps of the golden ratio also
    // keep a window farthest from those of the last calls.
    Index step = static_cast<Index>(0.381966011 * static_cast<double>(count)) + 1;
    while (std::gcd(step, count) != 1) ++step;
    return rings_.emplace_back(Ring{device.allocate(bytes), stride, count, step});
  }

  /// Fills `bytes` at `target` with `pattern`, over and over.
  static void tile(const AnyBackend& device, void* target, Index bytes, std::vector<std::byte> pattern) {
    const std::size_t period = pattern.size();
    pattern.resize(std::max<std::size_t>(to_size(block_bytes) / period, 1) * period);
    for (std::size_t at = period; at < pattern.size(); at += period)
      std::memcpy(&pattern[at], pattern.data(), period);
    for (Index first = 0; first < bytes; first += std::ssize(pattern))
      device.upload(offset_by(target, first), pattern.data(),
                    std::min<Index>(std::ssize(pattern), bytes - first));
  }

  void replicate(const AnyBackend& device, const std::vector<Piece>& pieces, Index copies) {
    std::vector<Place> places;
    Index stride = 0;
    for (const Piece& piece : pieces) stride += piece.touched;
    std::vector<std::byte> copy(to_size(stride));
    Index offset = 0;
    for (const Piece& piece : pieces) {
      device.download(&copy[to_size(offset)], piece.source, piece.bytes);
      for (const std::size_t position : piece.positions) places.push_back({position, offset});
      offset += piece.touched;
    }
    Ring& ring = add_ring(device, copies * stride, stride, copies);
    ring.places = std::move(places);
    tile(device, ring.memory.get(), copies * stride, std::move(copy));
  }

  void stretch(const AnyBackend& device, const Piece& piece, Index shifts) {
    std::vector<std::byte> start(to_size(std::min(piece.bytes, block_bytes)));
    device.download(start.data(), piece.source, std::ssize(start));
    const Index bytes = piece.bytes + (shifts * tensor_alignment);
    Ring& ring = add_ring(device, bytes, tensor_alignment, shifts + 1);
    for (const std::size_t position : piece.positions) ring.places.push_back({position, 0});
    tile(device, ring.memory.get(), bytes, std::move(start));
  }

  const Kernel* kernel_;
  BoundKernel bound_;
  Arguments arguments_;
  std::vector<Ring> rings_;
};

}  // namespace flopwatch::detail
