#pragma once

// The tables that rocblas-bench and hipblaslt-bench print. They are column-major, and their headings are the
// programs' flags, so a row is read as the command that it reports on.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/replay/readers/blas_bench.hpp"
#include "flopwatch/replay/readers/shape_cells.hpp"

namespace flopwatch::detail::workload {

class BlasColumns {
 public:
  /// Nothing unless the headings are one of those programs', which each name themselves in a rate.
  static std::optional<BlasColumns> from_keys(const std::vector<std::string>& keys) {
    const auto rate = std::ranges::find_if(
        keys, [](const std::string& key) { return is_one_of(key, "rocblasgflops hipblasltgflops"); });
    if (rate == keys.end()) return std::nullopt;
    return BlasColumns(keys, *rate == "rocblasgflops");
  }

  [[nodiscard]] bool is_gemm() const {
    return has("m") && has("n") && has("k") && has("transa") && has("transb");
  }

  /// The flags that the row stands for. They hold all that its op depends on.
  [[nodiscard]] std::string command(const Cells& cells) const {
    std::string flags;
    for (const Flag& one : flags_) {
      if (one.column >= cells.size() || cells[one.column].empty()) bad_input("the row gives no ", one.name);
      flags += in_context([&] { return one.name; }, [&] { return flag(one.name, cells[one.column]); });
    }
    if (is_rocblas_ && !has("function"))
      flags += concat(" -f gemm", has("stridea") ? "_strided" : "", has("batchcount") ? "_batched" : "");
    return flags;
  }

  [[nodiscard]] Call call(const Cells& cells) const {
    // Older versions of hipblaslt-bench print only the output's type, and rocblas-bench none unless asked.
    const bool has_types = has("atype") || has("precision");
    std::string flags = command(cells);
    std::string type = is_rocblas_ ? "f32_r" : "f16_r";
    if (has("dtype")) type = lower_case(cells[place("dtype")]);
    if (!has_types) flags += " --precision " + type;
    Call call = is_rocblas_ ? rocblas_call(flags) : hipblaslt_call(flags);
    if (!has_types && call.op)
      add_change(call.changes, concat("the table names no type of A and B, so it is taken as ", type));
    return call;
  }

 private:
  struct Flag {
    std::string_view name;
    std::size_t column;
  };

  static constexpr std::string_view sizes =
      "m n k batch_count lda ldb ldc ldd stride_a stride_b stride_c stride_d";
  static constexpr std::string_view words =
      "function transA transB alpha beta precision a_type b_type c_type d_type compute_type activation_type";
  static constexpr std::string_view switches = "grouped_gemm bias_vector gradient use_e scaleAlpha_vector";

  BlasColumns(std::vector<std::string> keys, bool is_rocblas)
      : keys_(std::move(keys)), is_rocblas_(is_rocblas) {
    for (const std::string_view list : {sizes, words, switches, std::string_view("scaleA")}) {
      for (const std::string_view name : split(list, " ")) {
        if (has(heading_key(name))) flags_.push_back({name, place(heading_key(name))});
      }
    }
  }

  [[nodiscard]] std::size_t place(std::string_view key) const {
    return to_size(std::ranges::find(keys_, key) - keys_.begin());
  }

  [[nodiscard]] bool has(std::string_view key) const { return place(key) < keys_.size(); }

  static std::string flag(std::string_view name, std::string_view cell) {
    const bool is_off = is_one_of(lower_case(cell), "0 false");
    if (is_one_of(name, switches)) return is_off ? "" : concat(" --", name);
    if (name == "scaleA") return is_off ? "" : " --scaleA 1";
    if (is_one_of(name, sizes)) return concat(name.size() == 1 ? " -" : " --", name, ' ', whole_number(cell));
    if (cell.find_first_of(" \t;|&#") != std::string_view::npos)
      bad_input(in_quotes(cell), " is not one value");
    return concat(" --", name, ' ', lower_case(cell));
  }

  std::vector<std::string> keys_;
  bool is_rocblas_;
  std::vector<Flag> flags_;
};

}  // namespace flopwatch::detail::workload
