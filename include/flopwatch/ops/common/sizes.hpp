#pragma once

// The problem of a matrix product as text: MxNxK.

#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/ops/fields.hpp"

namespace flopwatch::detail {

inline std::string print_sizes(Index m, Index n, Index k) { return concat(m, 'x', n, 'x', k); }

inline void parse_sizes(std::string_view text, Index& m, Index& n, Index& k) {
  const std::vector<std::string_view> sizes = split(text, "xX");
  if (sizes.size() != 3) bad_input(in_quotes(text), " is not MxNxK; write three sizes, such as 512x512x512");
  m = parse_number<Index>(sizes[0]);
  n = parse_number<Index>(sizes[1]);
  k = parse_number<Index>(sizes[2]);
}

}  // namespace flopwatch::detail
