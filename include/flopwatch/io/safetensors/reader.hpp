#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <ios>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "flopwatch/core/error.hpp"
#include "flopwatch/core/host_tensor.hpp"
#include "flopwatch/core/shape.hpp"
#include "flopwatch/core/text.hpp"
#include "flopwatch/io/files.hpp"
#include "flopwatch/io/safetensors/format.hpp"
#include "flopwatch/io/safetensors/header.hpp"
#include "flopwatch/system/all.hpp"

namespace flopwatch::detail::safetensors {

/// Names what was given in place of a safetensors file, from its first bytes. Empty if it is nothing known.
inline std::string_view mistaken_format(std::string_view start) {
  constexpr std::string_view pytorch =
      "it looks like a PyTorch checkpoint (a zip or a pickle); convert it with safetensors.torch.save_file";
  constexpr std::array<std::pair<std::string_view, std::string_view>, 9> signatures{{
      {"version ", "it looks like a Git LFS pointer; fetch the real file with `git lfs pull`"},
      {"PK\x03\x04", pytorch},
      {"\x80\x02", pytorch},
      {"\x80\x03", pytorch},
      {"\x80\x04", pytorch},
      {"\x80\x05", pytorch},
      {"GGUF", "it looks like a GGUF file; use the model's safetensors weights"},
      {"<", "it looks like a web page; download the file itself"},
      {"{", "it looks like JSON, such as a model's index or configuration; name a .safetensors file"},
  }};
  for (const auto& [signature, advice] : signatures) {
    if (start.starts_with(signature)) return advice;
  }
  return {};
}

/// An open file whose header has been validated. Tensors are fetched one at a time, so a checkpoint need not
/// fit in memory. Every error names the file.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path)
      : name_(quoted_path(path)), file_(open_regular_file(path)) {
    in_context([&] { return name_; }, [&] { read_header(); });
  }

  [[nodiscard]] const Entries& entries() const { return entries_; }

  [[nodiscard]] HostTensor read(std::string_view name) {
    const auto found = entries_.find(name);
    if (found == entries_.end()) bad_input(name_, ": there is no ", tensor_label(name));
    const Entry& entry = found->second;
    require_room(tensor_label(name), entry.end - entry.begin);
    return fetch(name, entry);
  }

  [[nodiscard]] NamedTensors read_all() {
    require_room("the whole file", data_bytes_);
    NamedTensors tensors;
    for (const auto& [name, entry] : entries_) tensors.emplace(name, fetch(name, entry));
    return tensors;
  }

 private:
  void read_header() {
    const Index file_bytes = file_.seekg(0, std::ios::end).tellg();
    if (file_bytes == 0) bad_input("the file is empty");
    std::array<char, length_bytes> start{};
    if (!read_at(0, start)) bad_input("the file is truncated: it ends inside the length of its header");
    std::uint64_t length = 0;
    std::memcpy(&length, start.data(), start.size());

    // Signatures are consulted only now, since a sound length can begin with the same bytes.
    if (std::cmp_greater(length, longest_header_bytes)) {
      const std::string_view mistake = mistaken_format({start.data(), start.size()});
      if (!mistake.empty()) bad_input("this is not a safetensors file: ", mistake);
      bad_input("this is not a safetensors file: its header would take ", length, " bytes, and the limit is ",
                longest_header_bytes);
    }
    data_start_ = length_bytes + static_cast<Index>(length);
    data_bytes_ = file_bytes - data_start_;
    if (data_bytes_ < 0) {
      bad_input("the file is truncated: its header ends at byte ", data_start_, ", and there are only ",
                file_bytes, "; download or copy it again");
    }
    std::string header(length, ' ');
    if (!read_at(length_bytes, header)) bad_input("the header cannot be read");
    entries_ = parse_header(header, data_bytes_);
  }

  void require_room(const std::string& what, Index bytes) const {
    const std::optional<std::int64_t> room = free_memory_bytes();
    if (!room || bytes <= *room) return;
    cannot_run(name_, ": ", what, " needs ", format_si(static_cast<double>(bytes), "B"), " of memory; ",
               format_si(static_cast<double>(*room), "B"), " are free");
  }

  HostTensor fetch(std::string_view name, const Entry& entry) {
    if (!entry.type.dtype) {
      bad_input(name_, ": ", tensor_label(name), " has the dtype ", entry.type.name,
                ", which flopwatch does not read; convert it to F32 or I64, or leave it out");
    }
    HostTensor tensor(*entry.type.dtype, entry.shape);
    const std::span<std::byte> bytes = tensor.bytes();
    if (!read_at(data_start_ + entry.begin, {reinterpret_cast<char*>(bytes.data()), bytes.size()})) {
      bad_input(name_, ": ", tensor_label(name),
                " cannot be read; the file may have changed since it was opened");
    }
    return tensor;
  }

  bool read_at(Index offset, std::span<char> target) {
    file_.clear();
    return !file_.seekg(offset).read(target.data(), std::ssize(target)).fail();
  }

  std::string name_;
  std::ifstream file_;
  Entries entries_;
  Index data_start_ = 0;
  Index data_bytes_ = 0;
};

}  // namespace flopwatch::detail::safetensors
