// Reads a result file of schema 1 and a log, and makes all that can be made of them. It runs in this folder.

#include <flopwatch/estimate.hpp>
#include <flopwatch/replay.hpp>
#include <flopwatch/results.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "expect.hpp"

namespace fw = flopwatch;

namespace {

/// Each value that the file has comes back when it is written again. Later versions may add more.
void reading() {
  const fw::ResultFile file = fw::read_results("schema1.json");
  const nlohmann::json stored = nlohmann::json::parse(std::ifstream("schema1.json")).flatten();
  const nlohmann::json written =
      nlohmann::json::parse(fw::results_json(file.machine, file.results)).flatten();
  expect(stored.size() > 800, "the stored file is whole");
  for (const auto& [place, value] : stored.items())
    expect(place == "/schema" || value.is_null() || (written.contains(place) && written.at(place) == value),
           place.c_str());
  expect(fw::parse_results(fw::results_json(fw::probe_machine(), file.results)).results.size() ==
             file.results.size(),
         "parsing");
}

/// The columns keep their names and places.
void columns() {
  std::ifstream names("columns.txt");
  std::string heading;
  for (std::string name; names >> name;) heading += (heading.empty() ? "" : ",") + name;
  const std::string csv = fw::results_csv({}, {});
  expect(heading.ends_with(",environment") && csv.starts_with(heading), "the columns of a CSV file");
}

void reporting() {
  const fw::ResultFile file = fw::read_results("schema1.json");
  const fw::Machine& machine = file.machine;
  const std::vector<fw::Result>& results = file.results;
  for (const std::string& text :
       {fw::results_table(results), fw::results_csv(machine, results), fw::results_markdown(machine, results),
        fw::results_google_json(machine, results), fw::results_trace_json(results),
        fw::batch_sweep_summary(results),
        fw::results_html(std::vector{file}, {.title = "A title", .published = false, .file_names = {"a"}})})
    expect(text.find("mlp training") != std::string::npos, "a format has the results");

  std::vector<fw::Result> slower{results.at(0)};
  slower[0].seconds.median *= 2;
  const fw::Diff diff =
      fw::diff_results(machine, std::vector{results.at(0)}, machine, slower, {.threshold = 0.1});
  expect(diff.regressions() == 1 && diff.changes.at(0).outcome == fw::Outcome::slower &&
             diff.changes[0].ratio.median == 2,
         "a diff");
  expect(!fw::diff_table(diff).empty() && !fw::diff_markdown(diff).empty(), "a diff's text");
  expect(fw::unpaired_speedup(slower[0], results[0])->speedup.median == 2, "a speedup");
}

void estimating() {
  std::vector<fw::DeviceSpec> devices = fw::read_devices("devices.csv");
  devices.push_back(fw::find_device("RTX 4090").value());
  std::vector<fw::Result> bounds =
      fw::estimate(devices, fw::models::mlp(), fw::Mode::training, fw::DType::f32, {.batch = 8192});
  fw::sort_estimates(bounds);
  expect(bounds.at(0).device == "RTX 4090" && bounds[0].upper_bound && bounds[0].fits == true,
         "the bounds of a training");
  expect(fw::estimate(devices, fw::models::llama2_7b(), fw::DType::f16, {.batch = 1}).at(0).fits == false,
         "those of a generation");
  expect(fw::devices_of(fw::read_results("schema1.json")).at(0).measured && fw::known_devices().size() >= 20,
         "devices");

  const fw::Workload workload = fw::read_workload("ops.txt");
  expect(workload.entries({.batch = 4}).at(0).op->as<fw::Conv>()->batch == 4, "a workload");
  expect(fw::list_workload(workload, {.top = 1}).at(0).count == 2, "its list");
}

}  // namespace

int main() { return status_of(reading) + status_of(columns) + status_of(reporting) + status_of(estimating); }
