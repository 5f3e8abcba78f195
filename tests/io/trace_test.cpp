#include <string>
#include <vector>

#include "flopwatch/io/json_writer.hpp"
#include "flopwatch/io/trace_json.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::trace_test {

using detail::Json;

Result profiled(const std::string& id, const std::string& layer = "fc") {
  return {.id = id,
          .profile = {{layer, "forward", "matmul 1x2x3", "kernel", 12, 44, 0.002},
                      {"", "update", "sgd count=6", "loop", {}, 72, 5e-7}}};
}

std::vector<Json> events(const std::string& trace, const std::string& phase) {
  const Json file = Json::parse(trace);
  std::vector<Json> found;
  for (const Json& event : file.at("traceEvents")) {
    if (event.at("ph") == phase) found.push_back(event);
  }
  return found;
}

TEST_CASE("a trace lays the kernels end to end, in microseconds") {
  const std::vector<Json> kernels = events(results_trace_json(profiled("net")), "X");
  REQUIRE(kernels.size() == 2);
  CHECK(kernels[0].at("name") == "fc");
  CHECK(kernels[0].at("cat") == "forward");
  CHECK(kernels[0].at("ts") == 0);
  CHECK(kernels[0].at("dur") == 2000);
  CHECK(kernels[0].at("args").at("op") == "matmul 1x2x3");
  CHECK(kernels[0].at("args").at("flops_per_second") == 6000);
  CHECK(kernels[1].at("name") == "update");
  CHECK(kernels[1].at("ts") == 2000);
  CHECK(kernels[1].at("dur") == 0.5);
  CHECK_FALSE(kernels[1].at("args").contains("flops"));
}

TEST_CASE("each profiled result has a track of its own in a trace") {
  const std::string trace =
      results_trace_json(std::vector{profiled("a"), Result{.id = "skipped"}, profiled("b")});
  const std::vector<Json> kernels = events(trace, "X");
  const std::vector<Json> labels = events(trace, "M");
  REQUIRE(kernels.size() == 4);
  REQUIRE(labels.size() == 4);
  CHECK(kernels[2].at("ts") == 0);
  CHECK(kernels[2].at("pid") != kernels[0].at("pid"));
  CHECK(labels[2].at("pid") == kernels[2].at("pid"));
  CHECK(labels[2].at("args").at("name") == "b");
}

TEST_CASE("a layer's name stays text in a trace") {
  const std::string name = "\"},{\\\n</script>\x01";
  CHECK(events(results_trace_json(profiled("a", name + "\xff")), "X").at(0).at("name") ==
        name + "\xef\xbf\xbd");
}

TEST_CASE("a trace needs times") {
  Result result = profiled("a");
  const auto trace = [&] { static_cast<void>(results_trace_json(result)); };
  result.profile[0].seconds = -1;
  CHECK_THAT(refusal(trace), ContainsSubstring("layer 'fc' is -1"));
  result.profile[0].seconds.reset();
  CHECK_THAT(refusal(trace), ContainsSubstring("needs a timed profile"));
}

}  // namespace flopwatch::test::trace_test
