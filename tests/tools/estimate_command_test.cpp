#include <string>

#include "tools/command.hpp"

namespace flopwatch::test::estimate_command {

using namespace command;

constexpr const char* cards =
    "name;architecture;f32_tflops;bandwidth_gb_per_s;memory_gib\r\nBig "
    "Card;;900,5;9000;99\r\nHost;cpu;1;1;9\r\n";

TEST_CASE("estimate bounds a generation on the devices that are named, in every format") {
  const Scratch folder;
  const Ending ending =
      run("estimate llama2-7b --mode generate --quantize int4 --batch 8 --prompt-tokens 2048 "
          "--output-tokens 512 --on 'RTX 4070,RTX 4090' --json a.json --csv a.csv --html a.html",
          folder);
  REQUIRE(ending.status == 0);
  CHECK_THAT(ending.out, ContainsSubstring("upper bound") && ContainsSubstring("Batch 6 fits."));
  const Json all = Json::parse(folder.read("a.json")).at("results");
  REQUIRE(all.size() == 2);
  CHECK(all[0].at("fits") == false);
  CHECK(all[1].at("fits") == true);
  CHECK(all[1].at("device") == "RTX 4090");
  CHECK(all[1].at("upper_bound") == true);
  CHECK(all[1].at("items_per_second").get<double>() == Approx(530).margin(30));
  CHECK(all[1].at("seconds").at("median").is_null());
  CHECK_THAT(folder.read("a.csv"), ContainsSubstring("/bound on RTX 4090,"));
  CHECK_THAT(folder.read("a.html"), ContainsSubstring("RTX 4090"));
}

TEST_CASE("estimate ranks all devices, a user's among them, and sweeps batches and types") {
  const Scratch folder;
  folder.write("cards.csv", cards);
  const Json ranked = results("estimate mlp --devices cards.csv", folder);
  REQUIRE(ranked.size() == 24);
  CHECK(ranked[0].at("device") == "Big Card");
  CHECK(ranked[0].at("name") == "mlp training");
  const Json swept = results("estimate mlp --mode infer --batch 1,64 --dtype f32,f16 --on rtx4090");
  REQUIRE(swept.size() == 4);
  CHECK(swept[3].at("id") == "mlp inference/batch=64/f16/bound on RTX 4090");
}

TEST_CASE("estimate takes its roofs from a result file") {
  const Scratch folder;
  REQUIRE(run("matmul 8x8x8 --device cpu --threads 1 --max-time 0.01 --json here.json", folder).status == 0);
  const Json roofs = Json::parse(folder.read("here.json")).at("results").at(0).at("roofline");
  const Json result = results("estimate mlp --on here.json", folder).at(0);
  CHECK(result.at("roofline").at("flops_per_second") >= roofs.at("flops_per_second"));
  CHECK(result.at("items_per_second") > 0);
  CHECK(result.at("threads") == 1);
}

// On the reference, since another backend picks its kernels, and with them its workspace, by timing.
TEST_CASE("the planned memory is within 10% of what a run allocates") {
  const Scratch folder;
  folder.write("cards.csv", cards);
  folder.write("config.json", R"({"model_type": "llama", "num_hidden_layers": 2, "hidden_size": 32,
    "intermediate_size": 32, "num_attention_heads": 2, "vocab_size": 20, "max_position_embeddings": 256})");
  const auto compare = [&](const std::string& mode, const std::string& model, const std::string& how) {
    INFO(mode);
    const auto bytes = [&](const std::string& line) {
      return results(line, folder).at(0).at("peak_memory_bytes").get<double>();
    };
    CHECK_THAT(bytes("estimate " + model + " --mode " + mode + " --devices cards.csv --on host"),
               WithinRel(bytes(mode + ' ' + model + " --backend reference --no-energy " + how), 0.1));
  };
  compare("train", "mlp --widths 32,32,32,32 --batch 128", "--steps 1 --warmup 0");
  compare("infer", "mlp --widths 8 --batch 1024", "--steps 1 --warmup 0");
  compare("generate", ". --batch 4 --prompt-tokens 2 --output-tokens 200", "--runs 1 --random-weights");
}

TEST_CASE("describe and estimate state one memory") {
  const Scratch folder;
  folder.write("cards.csv", cards);
  for (const std::string model :
       {"mlp --mode infer --batch 64", "mlp --widths 8 --mode train --batch 2000000", "smollm2-135m"}) {
    INFO(model);
    CHECK(results("describe " + model).at(0).at("peak_memory_bytes") ==
          results("estimate " + model + " --devices cards.csv --on host", folder)
              .at(0)
              .at("peak_memory_bytes"));
  }
}

TEST_CASE("estimate refuses what it cannot do, and writes over no input") {
  const Scratch folder;
  folder.write("cards.csv", cards);
  check_refused(2, "estimate mlp --on 4090", "did you mean 'RTX 4090'?");
  check_refused(2, "estimate mlp --on absent.csv", "cannot read 'absent.csv'");
  check_refused(2, "estimate mlp --on cards.csv --csv cards.csv", "--csv and --on", folder);
  check_refused(2, "estimate mlp --mode guess", "is not train, infer or generate");
  check_refused(2, "estimate mlp --mode generate", "only a Llama generates");
  check_refused(2, "estimate mlp --mode infer --optimizer adam", "only training has an optimizer");
  check_refused(2, "estimate mlp --quantize int4", "only a Llama has");
  check_refused(2, "estimate mlp --threads 2", "name devices with --on");
  check_refused(2, "estimate mlp --assume-watts 100", "it has no energy");
  check_refused(2, "estimate mlp --batch 0", "the batch");
  check_refused(2, "estimate llama2-7b --mode train", "only generates");
  check_refused(3, "estimate llama2-7b --prompt-tokens 5000", "context of 4096");
}

}  // namespace flopwatch::test::estimate_command
