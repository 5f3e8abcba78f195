#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "flopwatch/zoo/catalog.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch::models {

FLOPWATCH_API std::vector<std::string_view> names() {
  std::vector<std::string_view> all(detail::catalog.size());
  std::ranges::transform(detail::catalog, all.begin(), &detail::CatalogEntry::name);
  return all;
}

FLOPWATCH_API Network by_name(std::string_view name, const Overrides& overrides) {
  for (const detail::CatalogEntry& entry : detail::catalog) {
    if (entry.name == name) return entry.make(overrides);
  }
  detail::bad_input("there is no model ", detail::in_quotes(name), "; the models are ",
                    detail::join(names(), ", "));
}

}  // namespace flopwatch::models
