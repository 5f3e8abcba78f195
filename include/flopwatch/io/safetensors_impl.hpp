#pragma once

#include <filesystem>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/io/files.hpp"
#include "flopwatch/io/safetensors.hpp"  // NOLINT(misc-header-include-cycle)
#include "flopwatch/io/safetensors/reader.hpp"
#include "flopwatch/io/safetensors/writer.hpp"

namespace flopwatch {

FLOPWATCH_API NamedTensors read_safetensors(const std::filesystem::path& path) {
  return detail::safetensors::Reader(path).read_all();
}

FLOPWATCH_API void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors) {
  detail::PendingFile file(path);
  detail::in_context([&] { return detail::concat("cannot write ", detail::quoted_path(path)); },
                     [&] { detail::safetensors::write(file.stream(), tensors); });
  file.commit();
}

}  // namespace flopwatch
