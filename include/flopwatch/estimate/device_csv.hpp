#pragma once

// A user's own data sheets, as a CSV file with a row for each device.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/io/csv.hpp"
#include "flopwatch/io/csv_numbers.hpp"
#include "flopwatch/probes/known_devices.hpp"

namespace flopwatch::detail {

struct DeviceColumn {
  std::string_view heading;
  std::string_view aliases;  ///< As name_key gives them, with spaces between.
  std::string_view units{};  ///< Those that a cell may repeat after its number, likewise.
  double scale = 0;          ///< From that unit to SI. 0 for text.
  std::optional<double> DeviceSpec::* rate{};
  std::optional<std::int64_t> DeviceSpec::* size{};
};

// A maker's GB of memory is a GiB.
inline constexpr std::array<DeviceColumn, 11> device_columns{
    {{"name", "device devicename gpu"},
     {"architecture", "arch"},
     {"f32_tflops", "fp32tflops", "tflops", 1e12, &DeviceSpec::f32_flops_per_second},
     {"tf32_tflops", "", "tflops", 1e12, &DeviceSpec::tf32_flops_per_second},
     {"f16_tflops", "fp16tflops", "tflops", 1e12, &DeviceSpec::f16_flops_per_second},
     {"bf16_tflops", "", "tflops", 1e12, &DeviceSpec::bf16_flops_per_second},
     {"int8_tops", "", "tops", 1e12, &DeviceSpec::int8_ops_per_second},
     {"bandwidth_gb_per_s", "bandwidthgbs memorybandwidthgbs", "gbs", 1e9, &DeviceSpec::bytes_per_second},
     {"memory_gib", "memorygb memorysizegb vramgb vramgib", "gib gb", 0x1p30, nullptr,
      &DeviceSpec::memory_bytes},
     {"cache_mib", "cachemb", "mib mb", 0x1p20, nullptr, &DeviceSpec::cache_bytes},
     {"watts", "", "w", 1, &DeviceSpec::watts}}};

inline bool is_among(std::string_view word, std::string_view words) {
  return !word.empty() && std::ranges::count(split(words, " "), word) > 0;
}

/// Null for a column that is none of ours, such as a price.
inline const DeviceColumn* device_column(std::string_view heading) {
  const std::string key = name_key(heading);
  const auto* const found = std::ranges::find_if(device_columns, [&](const DeviceColumn& column) {
    return key == name_key(column.heading) || is_among(key, column.aliases);
  });
  return found == device_columns.end() ? nullptr : found;
}

class DeviceCsvReader {
 public:
  explicit DeviceCsvReader(std::string_view text) : table_(table_of(text)), numbers_(table_.separator) {
    for (const std::string& heading : table_.headings.cells) {
      const DeviceColumn* const column = device_column(heading);
      if (column != nullptr && has(column->heading)) bad_input("it has two columns for ", column->heading);
      columns_.push_back(column);
    }
    for (const std::string_view heading : {"name", "bandwidth_gb_per_s"}) {
      if (!has(heading))
        bad_input("it has no column ", heading, "; line ", table_.headings.line, " has its headings");
    }
    if (!has("f32_tflops") && !has("tf32_tflops") && !has("f16_tflops") && !has("bf16_tflops"))
      bad_input("it has no column with a rate, such as f32_tflops or f16_tflops");
    for (const CsvRecord& row : table_.rows) {
      for (std::size_t i = 0; i < columns_.size(); ++i) numbers_.learn(figure(row, i));
    }
  }

  [[nodiscard]] std::vector<DeviceSpec> devices() const {
    std::vector<DeviceSpec> devices;
    std::map<std::string, std::size_t> lines;
    for (const CsvRecord& row : table_.rows) {
      if (is_headings_again(row) || !is_device(row)) continue;
      const DeviceSpec& device = devices.emplace_back(device_of(row));
      const std::string key = name_key(device.name);
      if (key.empty()) bad_input("line ", row.line, " has no name");
      if (const auto [earlier, is_new] = lines.emplace(key, row.line); !is_new)
        bad_input("lines ", earlier->second, " and ", row.line, " both name ", in_quotes(device.name),
                  "; rename one");
    }
    if (devices.empty()) bad_input("it has headings, and no device below them");
    return devices;
  }

 private:
  static bool are_headings(const std::vector<std::string>& cells) {
    return std::ranges::count_if(cells,
                                 [](const std::string& cell) { return device_column(cell) != nullptr; }) > 1;
  }

  static CsvTable table_of(std::string_view text) {
    std::optional<CsvTable> table = parse_csv(text, are_headings);
    if (!table) {
      bad_input(trimmed(text).empty() ? "it is empty" : "it has no row of headings",
                "; a table of devices starts with name,f32_tflops,f16_tflops,bandwidth_gb_per_s,memory_gib");
    }
    return std::move(*table);
  }

  [[nodiscard]] bool has(std::string_view heading) const {
    return std::ranges::any_of(columns_, [&](const DeviceColumn* column) {
      return column != nullptr && column->heading == heading;
    });
  }

  /// Without its unit. Empty if the column is not of numbers, or the cell says that there is none.
  [[nodiscard]] std::string_view figure(const CsvRecord& row, std::size_t i) const {
    const std::string_view cell = row.cells[i];
    if (columns_[i] == nullptr || columns_[i]->scale == 0) return {};
    if (const std::string key = name_key(cell); key.empty() || is_among(key, "na nan null none unknown"))
      return {};
    const std::size_t end = cell.find_last_of("0123456789") + 1;
    return end > 0 && is_among(name_key(cell.substr(end)), columns_[i]->units) ? cell.substr(0, end) : cell;
  }

  /// Refuses headings that name other columns than the first ones do.
  [[nodiscard]] bool is_headings_again(const CsvRecord& row) const {
    // A device may be called GPU, and have the architecture "arch", but headings name a figure too.
    const auto names_figure = [](const std::string& cell) {
      const DeviceColumn* const column = device_column(cell);
      return column != nullptr && column->scale != 0;
    };
    if (row.cells[0].starts_with("# ") || !are_headings(row.cells) ||
        std::ranges::none_of(row.cells, names_figure))
      return false;
    if (!std::ranges::equal(row.cells, columns_, {}, device_column))
      bad_input("line ", row.line, " starts a second table with other columns; give each table its own file");
    return true;
  }

  /// Not a note, a section's title, a row of totals, or the rule below Markdown's headings.
  static bool is_device(const CsvRecord& row) {
    const auto filled =
        std::ranges::count_if(row.cells, [](const std::string& cell) { return !cell.empty(); });
    const bool sums_up =
        is_among(name_key(row.cells[0]), "total totals subtotal grandtotal sum average mean");
    const bool is_rule = std::ranges::all_of(
        row.cells, [](const std::string& cell) { return cell.empty() || holds_only(cell, "-:="); });
    return filled > 1 && !sums_up && !is_rule && !row.cells[0].starts_with("# ");
  }

  [[nodiscard]] double value_of(std::string_view text) const {
    constexpr double least = 1e-6;
    constexpr double most = 1e6;
    const double value = numbers_.read(text);
    if (value < least || value > most)
      bad_input(in_quotes(text),
                " is not from 0.000001 to 1000000; mind the unit, and leave an unknown figure blank");
    return value;
  }

  [[nodiscard]] DeviceSpec device_of(const CsvRecord& row) const {
    DeviceSpec device;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const DeviceColumn* const column = columns_[i];
      if (column == nullptr) continue;
      if (column->scale == 0) (column->heading == "name" ? device.name : device.architecture) = row.cells[i];
      const std::string_view text = figure(row, i);
      if (text.empty()) continue;
      const double value =
          column->scale * in_context([&] { return concat("line ", row.line, ", ", column->heading); },
                                     [&] {
                                       if (table_.separator == ',' && i + 1 < columns_.size())
                                         require_uncut(text, figure(row, i + 1));
                                       return value_of(text);
                                     });
      if (column->rate != nullptr) device.*column->rate = value;
      if (column->size != nullptr) device.*column->size = std::llround(value);
    }
    return device;
  }

  CsvTable table_;
  CsvNumbers numbers_;
  std::vector<const DeviceColumn*> columns_;
};

}  // namespace flopwatch::detail
