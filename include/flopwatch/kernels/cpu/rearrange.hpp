#pragma once

// The ops that move or look up elements.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "flopwatch/kernels/cpu/activation.hpp"
#include "flopwatch/kernels/cpu/stored.hpp"
#include "flopwatch/ops/concat.hpp"
#include "flopwatch/ops/crop.hpp"
#include "flopwatch/ops/embedding.hpp"
#include "flopwatch/ops/transpose.hpp"

namespace flopwatch::detail::cpu {

template <std::same_as<Concat> D>
Kernel make_kernel(const D& op, int threads) {
  const Index size = size_of(float_type(op.dtype));
  return {.name = "flopwatch", .run = [=, width = op.width()](const Arguments& arguments) {
            void* const* const parts = arguments.pointers.data() + (op.split ? 1 : 0);
            for_rows(threads, op.rows, width, [&](Span rows, Index) {
              auto* whole = arguments.get<std::byte>("whole") + (rows.begin * width * size);
              for (Index row = rows.begin; row < rows.end; ++row) {
                for (std::size_t i = 0; i < op.widths.size(); ++i) {
                  const Index bytes = op.widths[i] * size;
                  auto* const part = offset_by<std::byte>(parts[i], row * bytes);
                  std::memcpy(op.split ? part : whole, op.split ? whole : part, to_size(bytes));
                  whole += bytes;
                }
              }
            });
          }};
}

template <std::same_as<Crop> D>
Kernel make_kernel(const D& op, int threads) {
  const Index size = size_of(float_type(op.dtype));
  const Index kept = std::min(op.in_width, op.out_width) * size;
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            for_rows(threads, op.rows, op.out_width, [&](Span rows, Index) {
              for (Index row = rows.begin; row < rows.end; ++row) {
                auto* const y = offset_by<std::byte>(arguments.pointers[1], row * op.out_width * size);
                std::memcpy(y, offset_by(arguments.pointers[0], row * op.in_width * size), to_size(kept));
                std::memset(y + kept, 0, to_size((op.out_width * size) - kept));
              }
            });
          }};
}

template <std::same_as<Transpose> D>
Kernel make_kernel(const D& op, int threads) {
  const Index bytes = op.width * size_of(float_type(op.dtype));
  constexpr Index band = 16;  // So many rows are read from end to end together, and written as one run.
  const Index bands = divide_up(op.rows, band);
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            for_rows(
                threads, op.batch * bands, op.rows / bands * op.columns * op.width, [&](Span units, Index) {
                  for (Index unit = units.begin; unit < units.end; ++unit) {
                    const Index first = unit / bands * op.rows * op.columns;
                    const Index top = unit % bands * band;
                    for (Index c = 0; c < op.columns; ++c) {
                      for (Index r = top; r < std::min(top + band, op.rows); ++r) {
                        std::memcpy(offset_by(arguments.pointers[1], (first + (c * op.rows) + r) * bytes),
                                    offset_by(arguments.pointers[0], (first + (r * op.columns) + c) * bytes),
                                    to_size(bytes));
                      }
                    }
                  }
                });
          }};
}

/// Each part has some rows of the table to itself, and looks through all tokens for theirs.
inline void embedding_backward(const Embedding& op, const Arguments& arguments, int threads) {
  const std::int32_t* const ids = arguments.get<std::int32_t>("ids");
  const Stored dy(arguments, "dy");
  auto* const table = arguments.get<float>("dtable");
  for_rows(threads, op.vocabulary, op.width * divide_up(op.tokens, op.vocabulary), [&](Span own, Index) {
    std::fill_n(table + (own.begin * op.width), own.size() * op.width, 0.0F);
    Buffers buffers;
    for (Index token = 0; token < op.tokens; ++token) {
      const Index id = ids[token];
      if (id < own.begin || id >= own.end || op.frozen == id) continue;
      for (Index c = 0; c < op.width; c += chunk_elements) {
        const Index count = std::min(chunk_elements, op.width - c);
        float* const sums = table + (id * op.width) + c;
        add(sums, dy.read((token * op.width) + c, count, buffers.first()), sums, count);
      }
    }
  });
}

template <std::same_as<Embedding> D>
Kernel make_kernel(const D& op, int threads) {
  if (op.backward)
    return {.name = "flopwatch",
            .run = [=](const Arguments& arguments) { embedding_backward(op, arguments, threads); }};
  const Index bytes = op.width * size_of(float_type(op.dtype));
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            const std::int32_t* const ids = arguments.get<std::int32_t>("ids");
            const float* const table = arguments.get<float>("table");
            const Stored y(arguments, "y");
            for_rows(threads, op.tokens, op.width, [&](Span tokens, Index) {
              for (Index token = tokens.begin; token < tokens.end; ++token) {
                if (ids[token] >= 0 && ids[token] < op.vocabulary) {
                  y.write(token * op.width, op.width, table + (ids[token] * op.width));
                } else {
                  std::memset(offset_by(y.data(), token * bytes), 0xff, to_size(bytes));  // NaN in each type.
                }
              }
            });
          }};
}

}  // namespace flopwatch::detail::cpu
