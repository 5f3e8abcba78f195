#include "flopwatch/io/result_json.hpp"

#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/catch.hpp"

namespace flopwatch::test::result_json_test {

using Json = nlohmann::json;

/// The parser is strict: it throws for NaN, infinity, raw control characters and bytes that are not UTF-8.
Json written(const Result& result) {
  return Json::parse(results_json({}, std::vector{result})).at("results").at(0);
}

TEST_CASE("a result file has its schema, its machine and a list of results") {
  const Json file =
      Json::parse(results_json({.cpu = "a CPU", .cpus = 4, .libraries = {{"Eigen", "3.4.0"}}}, {}));
  CHECK(file.at("schema") == 1);
  CHECK(file.at("results") == Json::array());
  CHECK(file.at("machine").at("cpu") == "a CPU");
  CHECK(file.at("machine").at("cpus") == 4);
  CHECK(file.at("machine").at("memory_bytes").is_null());
  CHECK(file.at("machine").at("libraries").at("Eigen") == "3.4.0");
}

TEST_CASE("each field of a result is written under its name, with all of its digits") {
  const Result result{.id = "i",
                      .name = "n",
                      .status = Status::skipped,
                      .reason = "r",
                      .warnings = {"w"},
                      .backend = "b",
                      .device = "d",
                      .dtype = "f32",
                      .threads = 2,
                      .threading = "OpenMP",
                      .implementation = "k",
                      .batch = 3,
                      .item_unit = "rows",
                      .settings = {{"fuse", "false"}},
                      .clock = "wall",
                      .seconds = {0.30000000000000004,
                                  0.25,
                                  0.5,
                                  {0.5, 0.25},
                                  0.375,
                                  StopReason::time_limit,
                                  0.125,
                                  0.6,
                                  0.7,
                                  0.8,
                                  4},
                      .preparation_seconds = 5,
                      .loop_seconds = 13,
                      .items_per_second = 6,
                      .flops = 7,
                      .bytes = 8,
                      .flops_per_second = 9,
                      .bytes_per_second = 10,
                      .peak_memory_bytes = 9'007'199'254'740'993,
                      .check = Check{true, 0.5, 11},
                      .parameters = 12,
                      .losses = {14, 15},
                      .profile = {{"l", "forward", "add count=1", "k", {}, 16, 17}}};
  CHECK(written(result) == Json::parse(R"({
    "id": "i", "name": "n", "status": "skipped", "reason": "r", "backend": "b", "device": "d",
    "dtype": "f32", "threads": 2, "threading": "OpenMP", "implementation": "k", "batch": 3,
    "item_unit": "rows", "clock": "wall", "settings": {"fuse": "false"},
    "seconds": {"median": 0.30000000000000004, "low": 0.25, "high": 0.5, "mean": 0.375, "min": 0.125,
                "p90": 0.6, "p99": 0.7, "max": 0.8, "stopped": "time-limit", "calls_per_sample": 4,
                "samples": [0.5, 0.25]},
    "preparation_seconds": 5, "items_per_second": 6, "flops": 7, "bytes": 8, "flops_per_second": 9,
    "bytes_per_second": 10, "peak_memory_bytes": 9007199254740993, "roofline": null, "energy": null,
    "check": {"passed": true, "error": 0.5, "elements": 11, "message": null, "tolerance": null, "timed_calls": null},
    "cache": null, "fill": null, "flush_to_zero": false, "fallback": false, "emulated": false,
    "upper_bound": false,
    "warnings": ["w"], "warning_codes": ["other"], "parameters": 12, "loop_seconds": 13, "losses": [14, 15],
    "profile": [{"layer": "l", "pass": "forward", "op": "add count=1", "implementation": "k",
                 "flops": null, "bytes": 16, "seconds": 17}]})"));
}

TEST_CASE("what is unknown or not finite is null, never 0") {
  const Json empty = written({});
  for (const char* const field : {"reason", "backend", "threads", "batch", "items_per_second", "flops",
                                  "bytes", "flops_per_second", "peak_memory_bytes", "check"}) {
    INFO(field);
    CHECK(empty.at(field).is_null());
  }
  for (const char* const field : {"median", "low", "high", "stopped"})
    CHECK(empty.at("seconds").at(field).is_null());
  CHECK(empty.at("seconds").at("samples") == Json::array());
  CHECK(empty.at("warnings") == Json::array());
  const Json failed =
      written({.status = Status::failed, .check = Check{.error = std::numeric_limits<double>::infinity()}});
  CHECK(failed.at("status") == "failed");
  CHECK(failed.at("check").at("error").is_null());
}

TEST_CASE("a hostile name stays text") {
  const std::string name = std::string("\", \"status\": \"failed\\\n\x1b</script>") + '\0';
  const Json result = written({.id = "bad \xff byte", .name = name, .warnings = {name, name}});
  CHECK(result.at("name") == name);
  CHECK(result.at("status") == "ok");
  CHECK(result.at("warnings") == Json::array({name, name}));
  CHECK(result.at("id") == "bad \xef\xbf\xbd byte");
}

}  // namespace flopwatch::test::result_json_test
