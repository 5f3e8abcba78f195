#include "flopwatch/report/html.hpp"
#include "flopwatch/io/json_writer.hpp"
#include "flopwatch/report/html/page_data.hpp"

#include <algorithm>
#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "io/full_result.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::html_report {

/// As a browser finds it: up to the first end of a script.
detail::Json data_of(const std::vector<Result>& results, const ReportOptions& options = {}) {
  const std::string page = results_html(full_machine(), results, options);
  const std::size_t start = page.find('>', page.find("<script id=\"data\"")) + 1;
  return detail::Json::parse(page.substr(start, page.find("</script", start) - start));
}

TEST_CASE("no name can end a report's data, and each arrives whole") {
  const std::string name = "</script><!-- \"a\"\n\\ \xc3\xa9";
  Result result = full_result(name);
  result.settings = {{name, name}};
  const detail::Json data = data_of({result}, {.title = name, .file_names = {name}});
  CHECK(data.at("title") == name);
  CHECK(data.at("files").at(0).at("name") == name);
  CHECK(data.at("results").at(0).at("name") == name);
  CHECK(data["results"][0].at("settings").at(0) == std::vector{name, name});
  CHECK(data_of({full_result("a\xff")}).at("results").at(0).at("name") == "a\xef\xbf\xbd");
}

TEST_CASE("a report's data leaves out what is unknown, and keeps what is known exactly") {
  const detail::Json results =
      data_of({full_result(), Result{.flops = std::numeric_limits<double>::infinity()}}).at("results");
  CHECK(results.at(0).at("seconds").at("low") == full_result().seconds.low.value());
  CHECK(results[0].at("fits") == false);
  CHECK(results[0].at("energy").at("assumed") == true);
  for (const char* field : {"flops", "items_per_second", "energy", "fits", "batch"})
    CHECK_FALSE(results.at(1).contains(field));
  CHECK_FALSE(results[1].at("seconds").contains("median"));
}

TEST_CASE("thinned samples keep their order and both extremes") {
  std::vector<double> samples(10'001, 2.0);
  samples[4321] = 9;
  samples[10'000] = 1;
  const std::vector<std::size_t> places = detail::thinned_places(samples, 40);
  CHECK(places.size() <= 40);
  CHECK(std::ranges::is_sorted(places));
  CHECK(std::ranges::count(places, 4321U) == 1);
  CHECK(places.back() == 10'000);
  CHECK(detail::thinned_places(std::vector{3.0, 1.0, 2.0}, 40) == std::vector<std::size_t>{0, 1, 2});
}

TEST_CASE("a report holds the published figures of the networks that were trained") {
  const std::vector<Result> results{{.name = "vgg16 training"}, {.name = "alexnet-tf inference"}};
  const detail::Json published = data_of(results).at("published");
  CHECK(published.size() == 6);
  for (const detail::Json& figure : published) CHECK(figure.at("name") == "vgg16 training");
  CHECK(data_of(results, {.published = false}).at("published").empty());
}

TEST_CASE("a data sheet's rate is that of the type that the result computes in") {
  const DeviceSpec sheet = find_device("RTX 4090").value();
  Result result{.device = "NVIDIA GeForce RTX 4090", .dtype = "f16"};
  CHECK(detail::sheet_flops_per_second(result) == sheet.f16_flops_per_second.value());
  result.emulated = true;
  CHECK(detail::sheet_flops_per_second(result) == sheet.f32_flops_per_second.value());
  result.dtype = "f64";
  result.emulated = false;
  CHECK_FALSE(detail::sheet_flops_per_second(result));
  CHECK_FALSE(detail::sheet_flops_per_second({.device = "a CPU", .dtype = "f32"}));
}

TEST_CASE("a report needs a name for each file, or none") {
  const std::vector<ResultFile> files(2);
  CHECK_THAT(refusal([&] { return results_html(files, {.file_names = {"a.json"}}); }),
             ContainsSubstring("a report of 2 files has 1 file names"));
}

}  // namespace flopwatch::test::html_report
