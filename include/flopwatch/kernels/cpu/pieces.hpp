#pragma once

// A pass over [rows, channels] in pieces that stay in the first-level cache.

#include <algorithm>
#include <concepts>
#include <numeric>

#include "flopwatch/kernels/cpu/pass_operands.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

/// Some whole rows, or a part of one.
struct Piece {
  Index first = 0;  ///< Its first element.
  Index count = 0;
  Index row = 0;
  Index channel = 0;
};

/// Cuts the rows into bands, and a band of one long row into slices. Where it can, a piece has whole vectors
/// and whole cache lines.
class PieceGrid {
 public:
  PieceGrid(Index rows, Index channels)
      : rows_(rows),
        channels_(channels),
        height_(std::min(rows, band_height(channels))),
        width_(channels > chunk_elements ? least_elements : channels),
        bands_(divide_up(rows, height_)),
        slices_(divide_up(channels, width_)) {}

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index channels() const { return channels_; }
  [[nodiscard]] Index bands() const { return bands_; }
  [[nodiscard]] Index slices() const { return slices_; }
  [[nodiscard]] Index pieces() const { return bands_ * slices_; }
  [[nodiscard]] Index piece_elements() const { return height_ * width_; }
  [[nodiscard]] Index band_elements() const { return height_ * channels_; }

  [[nodiscard]] Piece band(Index band) const {
    const Index row = band * height_;
    return {row * channels_, std::min(height_, rows_ - row) * channels_, row, 0};
  }

  [[nodiscard]] Piece piece(Index band, Index slice) const {
    const Index row = band * height_;
    const Index channel = slice * width_;
    return {(row * channels_) + channel,
            std::min(height_, rows_ - row) * std::min(width_, channels_ - channel), row, channel};
  }

  [[nodiscard]] Piece piece(Index number) const {
    return slices_ == 1 ? band(number) : piece(number / slices_, number % slices_);
  }

  /// Repeats a value for each channel over a band's elements, so that one loop covers a piece of any width.
  void repeat_over_band(float* values) const {
    for (Index done = channels_; done < band_elements(); done *= 2)
      std::copy_n(values, std::min(done, band_elements() - done), values + done);
  }

 private:
  static constexpr Index least_elements = chunk_elements / 2;

  static Index band_height(Index channels) {
    constexpr Index line_elements = 32;  // Of 16 bits.
    const Index whole_lines = line_elements / std::gcd(channels, line_elements);
    const Index least = divide_up(least_elements, channels);
    return channels <= chunk_elements / whole_lines ? round_up(least, whole_lines) : least;
  }

  Index rows_;
  Index channels_;
  Index height_;
  Index width_;
  Index bands_;
  Index slices_;
};

/// Calls `body(a, b, y, piece)` on each piece. A body that is no template gets floats.
template <class Body>
void map_pieces(int threads, const PieceGrid& grid, const PassOperands& operands, const Body& body) {
  const auto map_span = [&]<LoopElement T>(T, Span span, Index) {
    Buffers buffers;
    for (Index i = span.begin; i < span.end; ++i) {
      const Piece piece = grid.piece(i);
      operands.map<T>(piece.first, piece.count, buffers.first(), buffers.second(),
                      [&](const T* a, const T* b, float* y) { body(a, b, y, piece); });
    }
    operands.finish();
  };
  if constexpr (std::invocable<Body, const Bf16Bits*, const Bf16Bits*, float*, Piece>) {
    for_typed_rows(threads, grid.pieces(), grid.piece_elements(), operands.is_bf16(), map_span);
  } else {
    for_rows(threads, grid.pieces(), grid.piece_elements(),
             [&](Span span, Index part) { map_span(float{}, span, part); });
  }
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
