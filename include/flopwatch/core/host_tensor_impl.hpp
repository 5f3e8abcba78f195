#pragma once

#include "flopwatch/core/host_tensor.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::detail {

FLOPWATCH_API void convert(const void* source, DType from, void* target, DType to, Index count) {
  visit_dtype(to, [&]<class To>(To) { convert_to(source, from, static_cast<To*>(target), count); });
}

}  // namespace flopwatch::detail
