#include "tools/command.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "flopwatch/io/safetensors.hpp"

namespace flopwatch::test::command_test {

using namespace command;

constexpr const char* best_backend = FLOPWATCH_HAVE_ONEDNN != 0 ? "onednn" : "reference";

/// The text of a run that must succeed and have nothing to say on standard error.
std::string text_of(const std::string& arguments, const Scratch& folder = {}) {
  const Ending ending = run(arguments, folder);
  CHECK(ending.status == 0);
  CHECK(ending.err.empty());
  return ending.out;
}

TEST_CASE("the help names every verb") {
  const std::string help = text_of("--help");
  for (const std::string verb :
       {"info", "list", "describe", "matmul", "conv", "op", "train", "infer", "generate", "suite"})
    CHECK_THAT(help, ContainsSubstring("  " + verb + ' '));
  CHECK_THAT(text_of("train --help"), ContainsSubstring("--save-weights"));
}

TEST_CASE("info shows the machine and the backend") {
  CHECK_THAT(text_of("info"), StartsWith("cpu") && ContainsSubstring(best_backend) &&
                                  ContainsSubstring(" in f32") && ContainsSubstring(" in f64"));
  CHECK_THAT(text_of("info --backend reference --dtype f32"),
             ContainsSubstring("warning: the reference backend is slow") && !ContainsSubstring(" in f64"));
  const Json file = Json::parse(run("info --no-roofline --json -").out);
  CHECK(file.at("machine").at("cpus") >= 1);
  CHECK(file.at("results").empty());
  const std::string version = file.at("machine").at("flopwatch");
  CHECK_THAT(version, Matches(R"(\d+\.\d+\.\d+)"));
  CHECK(text_of("--version") == "flopwatch " + version + '\n');
}

TEST_CASE("list and describe count without timing") {
  CHECK_THAT(text_of("list"), ContainsSubstring("25,557,032") && ContainsSubstring("1,106,433"));
  CHECK(results("list").back().at("parameters") == 134'515'008);
  CHECK_THAT(text_of("describe resnet50"),
             ContainsSubstring("layer4.2.conv3") && ContainsSubstring("8.18 GFLOP"));
  const Json small = results("describe resnet50 --classes 10 --image-size 32").at(0);
  CHECK(small.at("parameters") == 25'557'032 - (990 * 2049));
  CHECK(small.at("id") == "resnet50 inference/batch=1/f32/classes=10/image_size=32");
  CHECK(small.at("flops") < 2e8);
  CHECK(small.at("seconds").at("median").is_null());
  CHECK(results("describe mlp --mode train").at(0).at("batch") == 8192);
  const Json sweep = results("describe mlp --mode train --batch 1,3 --dtype f32,f64");
  REQUIRE(sweep.size() == 4);
  CHECK(sweep[3].at("id") == "mlp training/batch=3/f64");
  CHECK(sweep[3].at("flops") == 3 * ((6 * 1'103'872) - (2 * 107 * 512)));
}

TEST_CASE("a run that differs from the defaults says so in its id and its row") {
  const std::string run = "train mlp --batch 2 --steps 1 --warmup 0 --optimizer adam --no-fuse";
  CHECK_THAT(results(run).at(0).at("id").get<std::string>(), ContainsSubstring("/fuse=false/optimizer=adam"));
  CHECK_THAT(text_of(run), ContainsSubstring("mlp training fuse=false optimizer=adam"));
}

TEST_CASE("matmul checks and times each size") {
  const Json all = results("matmul 8x9x10 4x4x4 --with batch=2,bias --threads 1 --max-time 0.02");
  REQUIRE(all.size() == 2);
  CHECK(all[0].at("id") == std::string("matmul 8x9x10 batch=2 bias/f32/") + best_backend + "/threads=1");
  CHECK(all[0].at("flops") == 2 * 2 * 8 * 9 * 10);
  CHECK(all[0].at("flops_per_second") == 2880 / all[0].at("seconds").at("median").get<double>());
  CHECK(all[1].at("check").at("passed") == true);

  const Scratch folder;
  CHECK_THAT(text_of("matmul 8x8x8 --max-time 0.02 --vendor-only --json r.json", folder),
             ContainsSubstring("FLOP/s") && ContainsSubstring("passed"));
  CHECK_THAT(Json::parse(folder.read("r.json")).at("results").at(0).at("implementation").get<std::string>(),
             StartsWith(best_backend));
}

TEST_CASE("conv times each pass") {
  const Json all =
      results("conv mb2ic3ih5oc4kh3ph1 --pass forward,backward-data,backward-weights --max-time 0.02");
  REQUIRE(all.size() == 3);
  for (const Json& result : all) CHECK(result.at("flops") == 2 * 2 * 25 * 4 * 27);
  CHECK_THAT(all[2].at("name").get<std::string>(), EndsWith("pass=backward-weights"));
}

TEST_CASE("a row of a profile can be run as an op") {
  const Json inferred = results("infer mlp --steps 2 --warmup 0 --profile").at(0);
  CHECK(inferred.at("batch") == 1);
  CHECK(inferred.at("profile").size() == 6);
  const Json& row = inferred.at("profile").at(0);
  const Json alone = results("op " + shell_word(row.at("op").get<std::string>()) + " --max-time 0.02").at(0);
  CHECK(alone.at("flops") == row.at("flops"));
  CHECK(alone.at("status") == "ok");
  CHECK(results("infer mlp --steps 1 --warmup 0 --profile --no-fuse --backend reference")
            .at(0)
            .at("profile")
            .size() == 11);
}

TEST_CASE("train prints the lines of tf_cnn_benchmarks") {
  const std::string line = "\timages/sec: [0-9.]+ \\+/- [0-9.]+ \\(jitter = [0-9.]+\\)\t[0-9]+\\.[0-9]{3}\n";
  const std::string text = text_of("train mlp --batch 2 --steps 10 --warmup 1 --optimizer adam");
  CHECK_THAT(text.substr(0, text.find("\n\n")), Matches("Step\tImg/sec\ttotal_loss\n1" + line + "10" + line +
                                                        "total images/sec: [0-9]+\\.[0-9]{2}"));
  CHECK_THAT(text, ContainsSubstring("rows/s") && ContainsSubstring("passed"));
}

TEST_CASE("a sweep goes on past a case that does not fit") {
  const Json all = results("infer mlp --batch 1000000000000,2 --steps 1 --warmup 0 --backend reference");
  REQUIRE(all.size() == 2);
  CHECK(all[0].at("status") == "skipped");
  CHECK(all[1].at("status") == "ok");
}

TEST_CASE("weights and inputs come from files, and one step makes one update") {
  const Scratch folder;
  const std::string once = " mlp --warmup 0 --steps 1 ";
  results("infer" + once + "--backend reference --seed 5 --save-weights before", folder);
  const NamedTensors before = read_safetensors(folder / "before");
  CHECK(before.at("0.weight").shape() == Shape{512, 107});
  write_safetensors(folder / "batch", {{"input", HostTensor({2, 107}, std::vector<float>(214, 0.5F))},
                                       {"labels", HostTensor({2}, std::vector<float>{100, 200})}});
  const std::string given = once + "--weights before --input batch ";
  results("infer" + given + "--backend reference --dtype f64 --save-output expected", folder);
  const Json trained =
      results("train" + given + "--learning-rate 0.25 --profile --save-output output --save-weights after",
              folder)
          .at(0);

  const double expected = read_safetensors(folder / "expected").at("output").elements<double>()[0];
  const HostTensor output = read_safetensors(folder / "output").at("output");
  REQUIRE(output.shape() == Shape{2, 1});
  CHECK_THAT(output.elements<float>()[1], WithinAbs(expected, 1e-6));
  CHECK(trained.at("batch") == 2);
  REQUIRE(trained.at("losses").size() == 1);
  CHECK_THAT(trained.at("losses")[0].get<double>(), WithinAbs(150 - expected, 1e-4));
  // Both labels lie above the outputs, so the last bias has a gradient of -1.
  CHECK_THAT(read_safetensors(folder / "after").at("10.bias").elements<float>()[0],
             WithinAbs(before.at("10.bias").elements<float>()[0] + 0.25, 1e-6));
}

TEST_CASE("a loss that is not finite gives status 1, a failed result and no weights") {
  const Scratch folder;
  const Ending ending =
      run("train mlp --batch 2 --learning-rate 1e30 --backend reference --save-weights w --json -", folder);
  CHECK(ending.status == 1);
  CHECK_THAT(ending.err, ContainsSubstring("FAILED") && ContainsSubstring("loss is not finite"));
  const Json result = Json::parse(ending.out).at("results").at(0);
  CHECK(result.at("status") == "failed");
  CHECK(result.at("seconds").at("median").is_null());
  CHECK_FALSE(std::filesystem::exists(folder / "w"));
}

TEST_CASE("an interrupt gives status 130, and the steps so far") {
  const Scratch folder;
  const std::string line = "echo $$; exec " + shell_word(FLOPWATCH_COMMAND) +
                           " train mlp --batch 2 --backend reference --warmup 0 --steps 100000 --json " +
                           shell_word((folder / "r.json").string());
  std::FILE* const pipe = popen(line.c_str(), "r");
  REQUIRE(pipe != nullptr);
  std::array<char, 256> text{};
  const auto next_line = [&] {
    return std::fgets(text.data(), static_cast<int>(text.size()), pipe) != nullptr;
  };
  const int process = next_line() ? std::stoi(text.data()) : 0;
  // The heading of the step lines comes after the first timed step.
  if (process > 0 && next_line()) kill(process, SIGINT);
  while (next_line()) continue;
  CHECK(exit_status(pclose(pipe)) == 130);
  CHECK(Json::parse(folder.read("r.json")).at("results").at(0).at("seconds").at("stopped") == "interrupted");
}

}  // namespace flopwatch::test::command_test
