#include "flopwatch/io/result_reader.hpp"
#include "flopwatch/io/json_writer.hpp"

#include <cmath>
#include <cstdint>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "flopwatch/core/random.hpp"
#include "io/full_result.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::result_reader {

std::string full_file() {
  return results_json(full_machine(), std::vector{full_result("=\"a\",\n\xc3\xa9 \xf0\x9f\x98\x80"),
                                                  Result{.id = "bare", .status = Status::failed}});
}

std::string rewritten(const ResultFile& file) { return results_json(file.machine, file.results); }

TEST_CASE("results load back unchanged") {
  const ResultFile file = parse_results(full_file());
  CHECK(rewritten(file) == full_file());
  CHECK(file.results.at(0).seconds.samples == full_result().seconds.samples);
  CHECK(file.results[0].peak_memory_bytes == full_result().peak_memory_bytes);
  CHECK(file.results[0].versus.value().verdict == Verdict::slower);
  CHECK(std::isnan(file.results.at(1).seconds.median));
  CHECK_FALSE(file.results[1].roofline);
}

/// Every path of keys, such as "results.seconds.low".
void list_fields(const detail::Json& json, const std::string& path, std::set<std::string>& fields) {
  if (json.is_array() && !json.empty()) list_fields(json.front(), path, fields);
  if (!json.is_object() || path.ends_with(".settings") || path.ends_with(".libraries") ||
      path.ends_with(".environment"))
    return;
  for (const auto& [key, value] : json.items())
    list_fields(value, *fields.insert(detail::concat(path, '.', key)).first, fields);
}

void list_described(const detail::Json& schema, const std::string& path, std::set<std::string>& fields) {
  static const detail::Json whole = detail::Json::parse(std::ifstream(FLOPWATCH_SCHEMA));
  if (schema.contains("$ref"))
    list_described(whole.at(detail::Json::json_pointer(schema["$ref"].get<std::string>().substr(1))), path,
                   fields);
  if (schema.contains("items")) list_described(schema["items"], path, fields);
  if (!schema.contains("properties")) return;
  for (const auto& [key, value] : schema["properties"].items())
    list_described(value, *fields.insert(detail::concat(path, '.', key)).first, fields);
}

TEST_CASE("the schema in the manual describes exactly the fields that are written") {
  std::set<std::string> written;
  std::set<std::string> described;
  list_fields(detail::Json::parse(full_file()), "", written);
  list_described(detail::Json::parse(std::ifstream(FLOPWATCH_SCHEMA)), "", described);
  CHECK(written == described);
}

TEST_CASE("a file reads the same with a byte order mark, with CRLF, and as UTF-16") {
  const Scratch folder;
  const std::u16string wide =
      u"{\"schema\": 1,\r\n\"results\": [{\"id\": \"\u00e9\u20ac\U0001F600\", \"status\": \"ok\", \"later\": "
      u"[1]}]}\r\n";
  const std::string id = "\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80";
  for (const std::u16string& text : {wide, u"\ufeff" + wide}) {
    for (const unsigned first : {0U, 8U}) {
      std::string bytes;
      for (const unsigned unit : text)
        bytes += {static_cast<char>(unit >> first), static_cast<char>(unit >> (8 - first))};
      folder.write("r.json", bytes);
      CHECK(read_results(folder / "r.json").results.at(0).id == id);
    }
  }
  folder.write("r.json", "\xef\xbb\xbf" + full_file());
  CHECK(rewritten(read_results(folder / "r.json")) == full_file());
}

TEST_CASE("what is no result file is refused, with the place") {
  const auto refused = [](const std::string& text) { return refusal([&] { return parse_results(text); }); };
  const auto with = [&](const std::string& field) {
    return refused(R"({"schema": 1, "results": [{"id": "a", "status": "ok", )" + field + "}]}");
  };
  CHECK(refused(" \n") == "it is empty");
  CHECK_THAT(refused("[1]"), ContainsSubstring("no result file"));
  CHECK_THAT(refused(R"({"benchmarks": []})"), ContainsSubstring("Google Benchmark"));
  CHECK_THAT(refused(R"({"schema": 2})"), ContainsSubstring("its schema is 2"));
  CHECK(refused(R"({"schema": 1, "results": [{"id": "a"}]})") == "results[0].status is missing");
  CHECK(with(R"("seconds": {"median": "1"})") == "results[0].seconds.median must be a number");
  CHECK(parse_results(R"({"schema": 1.0, "results": []})").results.empty());
  CHECK_THAT(with(R"("threads": 1.5)"), ContainsSubstring("a whole number"));
  CHECK_THAT(with(R"("threads": 3000000000)"), ContainsSubstring("threads must be a whole number in range"));
  CHECK_THAT(with(R"("batch": 18446744073709551615)"), ContainsSubstring("in range"));
  CHECK_THAT(with(R"("flops": 1e999)"), ContainsSubstring("overflow"));
  CHECK_THAT(with(R"("status": "fine")"), ContainsSubstring("'fine' is not one of"));
  CHECK_THAT(refused(std::string(100'000, '[')), ContainsSubstring("nested"));
  CHECK_THAT(refusal([] { return read_results("no/such.json"); }), StartsWith("cannot read 'no/such.json'"));
}

TEST_CASE("only a file's structure counts towards its limits, and not what its strings hold") {
  const std::string id = R"(\\\")" + std::string(2000, '[') + std::string(2000, ':');
  const std::string text = R"({"schema": 1, "results": [{"status": "ok", "id": ")" + id + "\"}]}";
  CHECK(parse_results(text).results.at(0).id.size() == 4002);
  std::string wide = R"({"schema": 1)";
  for (int i = 0; i < 1000; ++i) wide += detail::concat(", \"", i, "\": 0");
  CHECK(refusal([&] { return parse_results(wide + '}'); }) == "an object has more than 1000 fields");
}

TEST_CASE("a damaged file is read or refused, and a cut one is refused") {
  const std::string whole = full_file();
  detail::Random random(1);
  for (int round = 0; round < 300; ++round) {
    const auto at = detail::to_size(random.between(0, std::ssize(whole) - 3));
    refusal([&] { return parse_results(whole.substr(0, at)); });
    std::string damaged = whole;
    damaged[at] = static_cast<char>(random.bits());
    try {
      const ResultFile file = parse_results(damaged);
      CHECK(file.results.size() == 2);
    } catch (const Error& error) {
      CHECK(error.kind() == ErrorKind::bad_input);
    }
  }
}

}  // namespace flopwatch::test::result_reader
