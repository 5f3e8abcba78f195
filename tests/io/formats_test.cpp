// CSV, Markdown and Google Benchmark's JSON.

#include <chrono>
#include <clocale>
#include <cmath>
#include <cstddef>
#include <locale>
#include <map>
#include <string>
#include <vector>

#include "flopwatch/io/json_writer.hpp"
#include "flopwatch/results.hpp"
#include "io/full_result.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::formats {

/// The first result's cells by heading, as RFC 4180 reads them.
std::map<std::string, std::string> csv_of(const Result& result) {
  const std::string text = results_csv(full_machine(), std::vector{result});
  std::vector<std::vector<std::string>> rows{{""}};
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' && (!quoted || text[i + 1] != '"')) {
      quoted = !quoted;
    } else if (!quoted && text[i] == ',') {
      rows.back().emplace_back();
    } else if (!quoted && text[i] == '\r') {
      rows.push_back({""});
      ++i;
    } else {
      rows.back().back() += text[i];
      if (text[i] == '"') ++i;
    }
  }
  REQUIRE(rows.size() == 3);
  REQUIRE(rows[0].size() == rows[1].size());
  std::map<std::string, std::string> cells;
  for (std::size_t i = 0; i < rows[0].size(); ++i) cells[rows[0][i]] = rows[1][i];
  return cells;
}

TEST_CASE("CSV has every digit and the machine, and leaves empty what is unknown") {
  const auto cells = csv_of(full_result());
  CHECK(cells.at("median_seconds") == "12766.912345678");
  CHECK(cells.at("low_seconds") == "0.30000000000000004");
  CHECK(cells.at("peak_memory_bytes") == "9007199254740993");
  CHECK(cells.at("roofline_bound") == "memory");
  CHECK(cells.at("verdict") == "slower");
  CHECK(cells.at("libraries") == "Eigen=3.4.0");
  CHECK(cells.at("compiler_flags") == "'-O2");
  const auto bare = csv_of({.flops_per_second = NAN, .bytes_per_second = INFINITY});
  for (const char* const heading :
       {"median_seconds", "flops_per_second", "bytes_per_second", "threads", "check_passed", "speedup"})
    CHECK(bare.at(heading).empty());
}

TEST_CASE("a name stays text in CSV") {
  for (const char* const name : {"a,b", "say \"hi\"", "\"", "two\r\nlines", "a;b", "\xc3\xa9", "a=b"})
    CHECK(csv_of(full_result(name)).at("name") == name);
  for (const std::string name : {"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "=\"a\",b"})
    CHECK(csv_of(full_result(name)).at("name") == "'" + name);
}

TEST_CASE("a terminal's escape sequences in a label or a name are spelled out in every format") {
  const std::string text =
      "\x1b[31mred\a\xc2\x9b"
      "0m";
  Result result = full_result(text);
  result.label = text;
  CHECK(csv_of(result).at("label") == R"(\x1b[31mred\x07\x9b0m)");
  const std::vector results{result};
  for (const std::string& output :
       {results_csv(full_machine(), results), results_json(full_machine(), results),
        results_markdown(full_machine(), results)}) {
    CHECK(output.find_first_of("\x1b\a") == std::string::npos);
  }
}

TEST_CASE("Markdown has the table, the warnings and the machine, and a name stays text") {
  Result result = full_result("a|b *c* <i>[d](e)\nf");
  result.warnings = {"`w`"};
  result.upper_bound = false;  // An estimate and a replay have tables of their own.
  result.replay.reset();
  result.versus.value().paired = true;
  const std::string text = results_markdown(full_machine(), std::vector{result});
  CHECK_THAT(text, StartsWith("| name | batch | median |") && ContainsSubstring("|\n|---|--:|--:|"));
  CHECK_THAT(text, ContainsSubstring(R"(| a\|b \*c\* \<i\>\[d\](e)\\x0af key= | 3 |)"));
  CHECK_THAT(text, ContainsSubstring("| 75% cache |") &&
                       ContainsSubstring("| slower, 0.900x \\[0.800, 0.950\\] | base |"));
  CHECK_THAT(text, ContainsSubstring("\n- warning: \\`w\\`\n") && ContainsSubstring("| compiler | gcc 12 |"));
}

TEST_CASE("Google Benchmark's JSON has a run for each result, and times of 0 for one that did not run") {
  Result second = full_result("a");
  second.id = "a/2";
  second.laps.reset();
  const std::vector results{full_result("a"), second,
                            Result{.id = "b", .name = "b", .status = Status::failed, .reason = "why"},
                            Result{.id = "c", .status = Status::skipped, .reason = "no device"}};
  const auto file = detail::Json::parse(results_google_json(full_machine(), results));
  CHECK(file["context"]["num_cpus"] == 4);
  CHECK(file["context"]["environment"] == "OMP_NUM_THREADS=2");
  const auto& runs = file.at("benchmarks");
  CHECK(runs[1]["name"] == "a/2");
  CHECK(runs[1]["run_type"] == "iteration");
  CHECK((runs[1]["family_index"] == 0 && runs[1]["per_family_instance_index"] == 1 &&
         runs[2]["family_index"] == 1));
  CHECK(runs[1]["real_time"].get<double>() == Approx(12766912345678).epsilon(1e-15));
  CHECK((runs[1]["time_unit"] == "ns" && runs[1]["iterations"] == 8 && runs[1]["items_per_second"] == 6));
  CHECK((runs[2]["error_occurred"] == true && runs[2]["error_message"] == "why"));
  CHECK(runs[1]["cpu_time"].get<double>() == Approx(76e9));
  for (const auto& run : {runs[2], runs[3]})
    CHECK((run.at("real_time") == 0 && run.at("cpu_time") == 0 && run.at("iterations") == 0 &&
           run.at("time_unit") == "ns"));
  CHECK(runs[3]["skip_message"] == "no device");
  CHECK(detail::iso_time(std::chrono::system_clock::time_point(std::chrono::seconds(1'709'175'845))) ==
        "2024-02-29T03:04:05+00:00");
}

TEST_CASE("a global locale with a decimal comma changes no file") {
  struct Comma : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] char do_thousands_sep() const override { return '.'; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
  };
  const std::vector results{full_result()};
  const auto all_files = [&] {
    const ResultFile loaded = parse_results(results_json({}, results));
    return results_json({}, loaded.results) + results_csv({}, results) + results_markdown({}, results);
  };
  const std::string expected = all_files();
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new Comma));
  // NOLINTBEGIN(concurrency-mt-unsafe): C's locale too, where the system has this one
  static_cast<void>(std::setlocale(LC_NUMERIC, "de_DE.UTF-8"));
  const std::string got = all_files();
  static_cast<void>(std::setlocale(LC_NUMERIC, "C"));
  // NOLINTEND(concurrency-mt-unsafe)
  std::locale::global(before);
  CHECK(got == expected);
}

}  // namespace flopwatch::test::formats
