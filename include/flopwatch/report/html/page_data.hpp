#pragma once

// What a report's script draws from: the results, and the published figures and data sheets that they need.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "flopwatch/io/result_fields.hpp"
#include "flopwatch/io/result_file.hpp"
#include "flopwatch/probes/known_devices.hpp"
#include "flopwatch/report/html/script_json.hpp"
#include "flopwatch/report/published.hpp"

namespace flopwatch::detail {

/// The places of at most `most` samples: the lowest and highest of each stretch, so that no spike is lost.
inline std::vector<std::size_t> thinned_places(std::span<const double> samples, std::size_t most) {
  const std::size_t stretches = samples.size() <= most ? samples.size() : most / 2;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < stretches; ++i) {
    std::size_t low = i * samples.size() / stretches;
    std::size_t high = low;
    for (std::size_t at = low; at < (i + 1) * samples.size() / stretches; ++at) {
      if (samples[at] < samples[low]) low = at;
      if (samples[at] > samples[high]) high = at;
    }
    places.push_back(std::min(low, high));
    if (low != high) places.push_back(std::max(low, high));
  }
  return places;
}

/// Pairs of a sample's number, from 1, and its seconds.
inline std::string trace_data(std::span<const double> samples, std::size_t most) {
  std::vector<std::string> points;
  for (const std::size_t at : thinned_places(samples, most)) {
    if (is_finite(samples[at]))
      points.push_back(
          concat('[', at + 1, ',', format_number(samples[at], std::chars_format::general, 6), ']'));
  }
  return script_list(points);
}

inline std::optional<double> sheet_flops_per_second(const Result& result) {
  const std::optional<DeviceSpec> sheet = find_device(result.device);
  if (!sheet) return std::nullopt;
  if (result.dtype == "f32" || result.emulated) return sheet->f32_flops_per_second;
  if (result.dtype == "tf32") return sheet->tf32_flops_per_second;
  if (result.dtype == "bf16") return sheet->bf16_flops_per_second;
  return result.dtype == "f16" ? sheet->f16_flops_per_second : std::nullopt;
}

inline std::string result_data(const Result& result, std::size_t file, std::size_t most_samples) {
  ScriptObject object;
  visit_fields(result, object);
  object("file", file);
  object("sample_count", result.seconds.samples.size());
  object.add("trace", trace_data(result.seconds.samples, most_samples));
  if (result.epochs_per_minute) object("sheet_flops_per_second", sheet_flops_per_second(result));
  return object.text();
}

/// Those of the networks that were trained.
inline std::string published_data(std::span<const ResultFile> files) {
  std::map<std::string, bool> trained;
  std::vector<std::string> figures;
  for (const PublishedFigure& figure : published_figures) {
    const std::string name = concat(figure.model, " training");
    const auto has_it = [&](const ResultFile& file) {
      return std::ranges::find(file.results, name, &Result::name) != file.results.end();
    };
    if (!trained.contains(name)) trained[name] = std::ranges::any_of(files, has_it);
    if (!trained[name]) continue;
    ScriptObject object;
    object("name", name);
    object("device", figure.device);
    object("dtype", figure.dtype);
    object("batch", figure.batch);
    object("items_per_second", figure.items_per_second);
    if (figure.power_cap_watts > 0) object("power_cap_watts", figure.power_cap_watts);
    object("cap_unknown", figure.power_cap_watts == unknown_cap);
    if (figure.watts > 0) object("watts", figure.watts);
    object("source", figure.source);
    figures.push_back(object.text());
  }
  return script_list(figures);
}

inline std::string page_data(std::span<const ResultFile> files, const std::string& title,
                             const std::vector<std::string>& file_names, bool published) {
  std::size_t count = 1;
  for (const ResultFile& file : files) count += file.results.size();
  // A chart cannot show more than the upper limit, and the budget keeps a page of many results small.
  const std::size_t most_samples = std::clamp<std::size_t>(400'000 / count, 40, 600);
  std::vector<std::string> sources;
  std::vector<std::string> results;
  for (std::size_t i = 0; i < files.size(); ++i) {
    ScriptObject source;
    if (i < file_names.size()) source("name", file_names[i]);
    source("machine", files[i].machine);
    sources.push_back(source.text());
    for (const Result& result : files[i].results) results.push_back(result_data(result, i, most_samples));
  }
  ScriptObject page;
  page("title", title);

  page.add("files", script_list(sources));
  page.add("results", script_list(results));
  page.add("published", published ? published_data(files) : "[]");
  return page.text();
}

}  // namespace flopwatch::detail
