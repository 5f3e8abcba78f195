#pragma once

// oneDNN's matmul as an op. Its tensors may have many batch dimensions, each of which may be broadcast.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/ops/matmul.hpp"
#include "flopwatch/replay/readers/dnnl_primitive.hpp"

namespace flopwatch::detail::workload {

inline Shape dimensions_of(std::string_view text) {
  constexpr std::size_t most = 12;
  Shape sizes;
  for (const std::string_view part : split(text, "x")) {
    sizes.push_back(parse_number<Index>(part));
    if (sizes.back() < 0) bad_input(in_quotes(text), " has a negative size");
  }
  if (sizes.size() < 2 || sizes.size() > most)
    bad_input(in_quotes(text), " must have from 2 to ", most, " sizes, as in MxK:KxN");
  return sizes;
}

/// Of the two factors, from `[Bx..]MxK:[Bx..]KxN[:..]`, or the older `[bB]mMnNkK`.
inline std::pair<Shape, Shape> factor_shapes(std::string_view problem) {
  if (problem.starts_with('b') || problem.starts_with('m')) {
    std::array<Index, 4> sizes{1, -1, -1, -1};
    read_keys<4>(problem, {"b", "m", "n", "k"}, sizes);
    const auto [batch, m, n, k] = sizes;
    return problem.starts_with('b') ? std::pair<Shape, Shape>{{batch, m, k}, {batch, k, n}}
                                    : std::pair<Shape, Shape>{{m, k}, {k, n}};
  }
  const Words parts = split(problem, ":");
  if (parts.size() < 2 || parts.size() > 3) bad_input(in_quotes(problem), " is not MxK:KxN");
  const Shape a = dimensions_of(parts[0]);
  const Shape b = dimensions_of(parts[1]);
  if (a.size() != b.size())
    bad_input("the factors of ", in_quotes(problem), " differ in their number of sizes");
  const std::size_t last = a.size() - 1;
  if (a[last] != b[last - 1])
    bad_input("K is ", a[last], " in the first factor of ", in_quotes(problem), ", and ", b[last - 1],
              " in the second");
  Shape c(a.size());
  for (std::size_t i = 0; i + 1 < last; ++i) {
    if (a[i] != b[i] && a[i] != 1 && b[i] != 1)
      bad_input("the batch sizes ", a[i], " and ", b[i], " of ", in_quotes(problem), " do not broadcast");
    c[i] = a[i] == 1 ? b[i] : a[i];
  }
  c[last - 1] = a[last - 1];
  c[last] = b[last];
  if (parts.size() == 3 && dimensions_of(parts[2]) != c)
    bad_input("the output of ", in_quotes(problem), " should be ", format_shape(c));
  return {a, b};
}

struct MatrixLayout {
  bool transposed = false;
  Storage storage{};
};

inline MatrixLayout layout_of(const DnnlTensor& tensor, std::size_t rank, Changes& changes) {
  if (!tensor.strides.empty() && !contains(tensor.strides, "*") && !tensor.is_packed()) {
    const Shape strides = dimensions_of(tensor.strides);
    if (strides.size() != rank) bad_input(in_quotes(tensor.strides), " must have ", rank, " strides");
    const bool transposed = strides[rank - 1] != 1 && strides[rank - 2] == 1;
    if (transposed || strides[rank - 1] == 1) {
      return {
          transposed,
          {strides[rank - (transposed ? 1 : 2)], rank > 2 ? std::optional(strides[rank - 3]) : std::nullopt}};
    }
    add_change(changes, "matrices that were interleaved or apart are now dense");
    return {};
  }
  const std::string plain = std::string("abcdefghijkl").substr(0, rank);
  std::string swapped = plain;
  std::swap(swapped[rank - 1], swapped[rank - 2]);
  // For a matrix, benchdnn's axb is ab. For three dimensions it is acb.
  const std::string_view axb = rank == 2 ? plain : swapped;
  const std::string_view tag = tensor.tag == "axb" && rank <= 3 ? axb : tensor.tag;
  if (tag != plain && tag != swapped && !is_one_of(tag, "any abx undef") && !tensor.chosen)
    add_change(changes, concat("the layout ", excerpt(tag), " is now that of plain matrices"));
  return {!tensor.is_packed() && tag.size() == rank && tag.back() == swapped.back(), {tensor.pitch}};
}

inline void set_batch(Matmul& op, const Shape& a, const Shape& b, Changes& changes) {
  Index of_a = 1;
  Index of_b = 1;
  for (std::size_t i = 0; i + 2 < a.size(); ++i) {
    of_a = product({of_a, a[i]});
    of_b = product({of_b, b[i]});
    op.batch = product({op.batch, std::max(a[i], b[i])});
  }
  op.broadcast_a = of_a == 1 && op.batch > 1;
  op.broadcast_b = of_b == 1 && op.batch > 1;
  if ((of_a != 1 && of_a != op.batch) || (of_b != 1 && of_b != op.batch))
    add_change(changes, "a factor that was broadcast in part is now stored in full");
}

inline Call dnnl_matmul(DnnlPrimitive primitive) {
  std::string name = concat("matmul ", primitive.problem);
  // A size that is given at run time is logged as *, but by oneDNN 1 as the value that marks it.
  constexpr std::string_view marker = "-9223372036854775808";
  for (std::size_t at = name.find(marker); at != std::string::npos; at = name.find(marker, at))
    name.replace(at, marker.size(), "*");
  if (contains(name, "*")) return cannot_replay(name, "the log does not give its sizes");
  const auto [a, b] = factor_shapes(primitive.problem);
  if (std::min(std::ranges::min(a), std::ranges::min(b)) == 0) return cannot_replay(name, no_elements);
  const std::size_t rank = a.size();
  Changes& changes = primitive.changes;
  const MatrixLayout of_a = layout_of(primitive.source, rank, changes);
  const MatrixLayout of_b = layout_of(primitive.weights, rank, changes);
  const MatrixLayout of_c = layout_of(primitive.destination, rank, changes);
  Matmul op{.m = a[rank - 2],
            .n = b[rank - 1],
            .k = a[rank - 1],
            .transpose_a = of_a.transposed,
            .transpose_b = of_b.transposed,
            .math = dnnl_math(primitive)};
  set_batch(op, a, b, changes);
  // A b for each of a batch is no weight, as in attention, whoever chose its layout.
  op.constant_b = primitive.weights.is_packed() && (op.batch == 1 || op.broadcast_b);
  if (of_c.transposed) add_change(changes, "the output was transposed, and is now row-major");
  set_storage(op, of_a.storage, of_b.storage, of_c.transposed ? Storage{} : of_c.storage, changes);
  const unsigned column_bit = 1U << (rank - 1);
  op.epilogue = dnnl_epilogue(primitive, column_bit | (op.m > 1 ? column_bit / 2 : 0), &op.accumulate);
  if (primitive.bias && op.n > 1 && !primitive.bias_mask.empty() && primitive.bias_mask != concat(column_bit))
    add_change(changes, "a bias of another shape now has one value for each column");
  return product_call(op, types_of(primitive.source, primitive.weights, primitive.destination),
                      std::move(changes));
}

}  // namespace flopwatch::detail::workload
