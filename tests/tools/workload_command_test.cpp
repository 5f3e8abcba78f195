// The options of networks and of training, sweeps, traces and suites in the command.

#include <filesystem>
#include <string>

#include "tools/command.hpp"

namespace flopwatch::test::workload_command {

using namespace command;

constexpr const char* tiny = " mlp --widths 512 --warmup 0 --threads 1 ";

Json trained(const std::string& flags) { return results("train" + (tiny + flags)).at(0); }

TEST_CASE("widths, sequence length and dropout change the network") {
  CHECK(results("describe mlp --widths 4,4").at(0).at("parameters") == (108 * 4) + (5 * 4) + 5);
  CHECK(results("describe distilbert --sequence-length 16").at(0).at("flops") <
        results("describe distilbert").at(0).at("flops").get<double>() / 8);
  const std::string alexnet = "describe alexnet --mode train --batch 1";
  CHECK_THAT(results(alexnet).at(0).at("profile").dump(), ContainsSubstring("\"op\":\"dropout"));
  CHECK_THAT(results(alexnet + " --dropout 0").at(0).at("profile").dump(),
             !ContainsSubstring("\"op\":\"dropout"));
  check_refused(2, "describe mlp --widths 4,,4", "--widths: '' is not a whole number");
  check_refused(2, "describe mlp --widths 4,0", " is 0");
  check_refused(2, "describe alexnet --dropout 1.5", "1.5");
  check_refused(2, "describe resnet50 --sequence-length 8", "sequence length");
}

TEST_CASE("the optimizer and the loss scale reach the run") {
  const std::string flags = "--batch 2 --steps 1 ";
  CHECK(trained(flags + "--optimizer adamw").at("settings").at("optimizer") == "adamw");
  CHECK(trained(flags + "--dtype f16 --loss-scale 64").at("loss_scale") == 64);
  CHECK(trained(flags + "--loss-scale dynamic").at("loss_scale") > 1);
  CHECK(trained(flags + "--dtype f16 --loss-scale none").value("loss_scale", Json()).is_null());
  check_refused(2, "train mlp --loss-scale big", "'big' is not dynamic, none or a number");
  check_refused(2, "train mlp --loss-scale 0", "loss scale is 0");
}

TEST_CASE("training by epochs times passes over the table") {
  const Json result = trained("--batch 4 --rows 10 --epochs 3");
  CHECK(result.at("seconds").at("samples").size() == 3);
  const double seconds = result.at("seconds").at("median");
  CHECK(result.at("epochs_per_minute").get<double>() == Approx(60 / seconds));
  CHECK(result.at("items_per_second").get<double>() == Approx(10 / seconds));
  CHECK(trained("--batch 4 --rows 10 --epochs 3 --full-batch").at("id") != result.at("id"));
  check_refused(2, "train mlp --epochs 2 --steps 2", "excludes");
  check_refused(2, "train mlp --rows 0", "rows is 0");
}

TEST_CASE("a sweep sets each type against the first, and names the batch with the highest rate") {
  const Scratch folder;
  const Ending ending =
      run(std::string("train") + tiny +
              "--steps 6 --dtype f32,f16 --batch 2,4,1000000000000 --no-roofline --json r.json",
          folder);
  REQUIRE(ending.status == 0);
  CHECK_THAT(ending.out,
             ContainsSubstring("f32, timed apart") && ContainsSubstring(": the highest rate was at batch ") &&
                 ContainsSubstring("skipped: batch 1000000000000\n") && ContainsSubstring(" are free."));
  const Json all = Json::parse(folder.read("r.json")).at("results");
  const auto seconds = [&](std::size_t i) { return all.at(i).at("seconds").at("median").get<double>(); };
  CHECK_FALSE(all.at(1).contains("versus"));
  CHECK(all.at(4).at("versus").at("speedup").at("median") == seconds(1) / seconds(4));
  CHECK(results("matmul 4x4x4 --threads 1 --dtype f32,f16 --max-time 0.01").at(1).contains("versus"));
}

TEST_CASE("--trace writes each kernel of the profile") {
  const Scratch folder;
  const std::string line = std::string("train") + tiny + "--batch 2 --steps 1 ";
  const Json profile = results(line + "--trace t.json", folder).at(0).at("profile");
  const Json events = Json::parse(folder.read("t.json")).at("traceEvents");
  REQUIRE(events.size() == profile.size() + 2);
  CHECK(events.at(2).at("args").at("op") == profile.at(0).at("op"));
  check_refused(2, line + "--trace r.json --json r.json", "the same file");
  check_refused(2, line + "--trace no/t.json", "no folder");
  CHECK(run("train mlp --batch 2 --learning-rate 1e30 --trace failed.json", folder).status == 1);
  CHECK_FALSE(std::filesystem::exists(folder / "failed.json"));
}

TEST_CASE("a suite lists its cases with their expected time, and runs nothing") {
  const Ending ending = run("suite mlp --quick --list --threads 1 --json -");
  CHECK(ending.status == 0);
  CHECK(Json::parse(ending.out).at("results").at(0).at("settings").at("rows") == "100000");
  CHECK_THAT(ending.err, ContainsSubstring("/tf32/") && ContainsSubstring("/quick=true") &&
                             ContainsSubstring("suite mlp, quick: 2 cases; "));
  check_refused(2, "suite gan", "the suites are cnn, mixed, mlp, kernels");
  check_refused(2, "suite mlp --dtype f8", "--dtype: 'f8'");
  check_refused(2, "suite mlp --threads 1,2", "one count");
}

TEST_CASE("a suite resumes from its result file, and refuses another's") {
  const Scratch folder;
  const std::string suite = "suite kernels --backend reference --max-time 0.01 --no-roofline --json r.json ";
  const auto only = [](const std::string& size) {
    return "--quick --only 'matmul " + size + "/f32/reference/threads=1/max_time=0.01/quick=true'";
  };
  REQUIRE(run(suite + only("64x64x64"), folder).status == 0);
  const Json first = Json::parse(folder.read("r.json")).at("results");
  REQUIRE(run(suite + only("32x32x32"), folder).status == 0);
  CHECK_THAT(run(suite + only("64x64x64"), folder).out, ContainsSubstring("1 finished in 'r.json'"));
  const std::string file = folder.read("r.json");
  CHECK(Json::parse(file).at("results").at(1) == first.at(0));
  CHECK(first.at(0).at("settings").at("quick") == "true");
  CHECK_THAT(run(suite + "--quick --list", folder).out, ContainsSubstring("78 cases, 2 finished"));
  check_refused(2, suite, "cannot resume from 'r.json'", folder);
  CHECK(folder.read("r.json") == file);
}

}  // namespace flopwatch::test::workload_command
