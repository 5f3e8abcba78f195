#pragma once

#include <filesystem>

#include "flopwatch/core/autotune_cache.hpp"
#include "flopwatch/core/linkage.hpp"

namespace flopwatch {

struct AutotuneCacheOptions {
  bool retune = false;  ///< Ignores what the folder holds, and replaces it with new choices.
};

/// Returns a cache that keeps its choices in `folder`, which is made when the first one is stored. Several
/// processes may share it. An entry that is damaged or from another version is a miss, and a folder that
/// cannot be written is no error. With an empty path, the choices last as long as the cache and its copies.
[[nodiscard]] FLOPWATCH_API AutotuneCache open_autotune_cache(const std::filesystem::path& folder,
                                                              const AutotuneCacheOptions& options = {});

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/io/autotune_folder_impl.hpp"
#endif
