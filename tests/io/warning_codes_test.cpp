#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/io/text_file.hpp"
#include "flopwatch/io/warning_names.hpp"
#include "flopwatch/measure.hpp"
#include "flopwatch/results.hpp"
#include "support/catch.hpp"

namespace flopwatch::test::warning_codes {

Result read_one(const std::string& fields) {
  return parse_results(R"({"schema": 1, "results": [{"id": "a", "status": "ok", )" + fields + "}]}")
      .results.at(0);
}

TEST_CASE("a warning keeps its code when the list is sorted, cut or appended") {
  Warnings warnings{"plain"};
  warnings.add(WarningCode::drift, "b");
  warnings.add(WarningCode::fallback, "a");
  std::ranges::sort(warnings);
  CHECK(warnings == std::vector<std::string>{"a", "b", "plain"});
  CHECK(detail::code_names(warnings) == std::vector<std::string>{"fallback", "drift", "other"});
  Warnings longer;
  longer.append(warnings, "rank 1: ");
  CHECK(longer.code_of("rank 1: b") == WarningCode::drift);
  std::erase(warnings, "a");
  CHECK_FALSE(warnings.has(WarningCode::fallback));
  CHECK(warnings.has(WarningCode::drift));
}

TEST_CASE("each of many warnings has its own code, wherever it is moved") {
  const auto code_for = [](std::size_t number) {
    return static_cast<WarningCode>(number % detail::EnumNames<WarningCode>::names.size());
  };
  const auto wrong_codes = [&](const Warnings& warnings) {
    return std::ranges::count_if(warnings, [&](const std::string& sentence) {
      return warnings.code_of(sentence) != code_for(std::stoul(sentence));
    });
  };
  std::vector<Result> results{{.id = "a"}};
  Warnings& many = results[0].warnings;
  for (std::size_t i = 0; i < 40'000; ++i) many.add(code_for(i), std::to_string(i));
  CHECK(wrong_codes(many) == 0);
  CHECK(many.code_of("40000") == WarningCode::other);

  std::ranges::sort(many);
  std::erase_if(many,
                [&](const std::string& one) { return code_for(std::stoul(one)) == WarningCode::drift; });
  CHECK(wrong_codes(many) == 0);
  CHECK_FALSE(many.has(WarningCode::drift));
  CHECK(many.has(WarningCode::program_failed));

  Warnings appended;
  appended.append(many);
  const Warnings read = parse_results(results_json({}, results)).results.at(0).warnings;
  CHECK((appended.size() == many.size() && read.size() == many.size()));
  CHECK(wrong_codes(appended) == 0);
  CHECK(wrong_codes(read) == 0);
}

TEST_CASE("a sentence that is added twice is listed twice, with its first code") {
  Warnings warnings;
  CHECK(warnings.code_of("") == WarningCode::other);
  for (const WarningCode code : {WarningCode::drift, WarningCode::fallback}) {
    for (const char* const sentence : {"a", ""}) warnings.add(code, sentence);
  }
  CHECK(detail::code_names(warnings) == std::vector<std::string>(4, "drift"));
  CHECK_FALSE(warnings.has(WarningCode::fallback));
}

TEST_CASE("a list of warnings can be filled again after it was moved from") {
  Warnings first;
  for (const char* const sentence : {"a", "b", "c", "d", "e"}) first.add(WarningCode::drift, sentence);
  const Warnings second = std::move(first);
  first.clear();  // NOLINT(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  first.add(WarningCode::fallback, "f");
  CHECK(detail::code_names(first) == std::vector<std::string>{"fallback"});
  CHECK(second.code_of("e") == WarningCode::drift);
}

TEST_CASE("every code survives a result file, and is in the manual") {
  const std::string manual =
      detail::read_text_file(std::filesystem::path(FLOPWATCH_SCHEMA).parent_path() / "warnings.md", 100'000);
  std::vector<Result> results{{.id = "a"}};
  std::vector<std::string> names;
  for (const std::string_view name : detail::EnumNames<WarningCode>::names) {
    results[0].warnings.add(static_cast<WarningCode>(names.size()),
                            "sentence " + std::to_string(names.size()));
    CHECK_THAT(manual, ContainsSubstring("| `" + names.emplace_back(name) + "` |"));
  }
  CHECK(detail::code_names(parse_results(results_json({}, results)).results.at(0).warnings) == names);
  CHECK_THAT(results_csv({}, results), ContainsSubstring("other | few-samples | few-rounds"));
}

TEST_CASE("a measurement's warning has its code") {
  Meter meter("two laps");
  for (int i = 0; i < 2; ++i) const auto lap = meter.lap();
  CHECK(meter.result().warnings.has(WarningCode::few_samples));
}

TEST_CASE("codes that are unknown, or do not match the sentences, read as `other`") {
  using Names = std::vector<std::string>;
  CHECK(detail::code_names(
            read_one(R"("warnings": ["a", "b"], "warning_codes": ["of-2030", "drift"])").warnings) ==
        Names{"other", "drift"});
  CHECK(
      detail::code_names(read_one(R"("warnings": ["b"], "warning_codes": ["fallback", "drift"])").warnings) ==
      Names{"other"});
}

TEST_CASE("what a file of 0.1 says only in words is read into fields") {
  const Result old = read_one(R"("dtype": "bf16", "cache": "hot", "implementation": "onednn sgemm, in f32",
      "warnings": ["threads waited 1 s for a CPU"], "versus": {"baseline": "f32, timed apart"})");
  CHECK(old.warnings.has(WarningCode::busy_machine));
  CHECK(old.arithmetic == "f32");
  CHECK_FALSE(old.versus.value_or(Versus{}).paired);
  CHECK(read_one(R"("dtype": "f32", "cache": "hot", "implementation": "flopwatch int4: avx2")").arithmetic ==
        "int8");
  CHECK(read_one(R"("dtype": "f16", "cache": "hot", "implementation": "flopwatch matrix 128")")
            .arithmetic.empty());
}

}  // namespace flopwatch::test::warning_codes
