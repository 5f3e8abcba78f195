#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "flopwatch/system/files.hpp"
#include "tools/command.hpp"

namespace flopwatch::test::command {

TEST_CASE("an op is timed in passes, and --repeat adds processes") {
  const Scratch folder;
  const Json passes = results("matmul 8x8x8 16x8x8 --threads 1 --max-time 0.75", folder);
  REQUIRE(passes.size() == 2);
  CHECK(passes[1].at("repeats").size() == 1);
  CHECK(passes[1].at("repeats").at(0).size() >= 2);

  const Ending ending =
      run("matmul 8x8x8 --dtype f32,bf16 --max-time 0.01 --no-roofline --repeat 3 --label mine --json r.json "
          "--csv r.csv",
          folder);
  REQUIRE(ending.status == 0);
  CHECK_THAT(ending.out, ContainsSubstring("% in 3"));
  const Json all = Json::parse(folder.read("r.json")).at("results");
  CHECK(all.at(1).at("repeats").size() == 3);
  CHECK(all[1].at("label") == "mine");
  const auto median = [&](std::size_t i) { return all[i].at("seconds").at("median").get<double>(); };
  CHECK(all[1].at("versus").at("speedup").at("median").get<double>() == Approx(median(0) / median(1)));
}

TEST_CASE("models and the ready main take --repeat, and only the first process writes") {
  const Scratch folder;
  const std::string model =
      "train mlp --widths 8 --batch 4 --steps 2 --warmup 0 --no-energy --save-weights w.safetensors";
  CHECK(results(model + " --repeat 2", folder).at(0).at("repeats").size() == 2);
  CHECK(std::filesystem::exists(folder / "w.safetensors"));
  REQUIRE(run("--only saxpy/dtype=f32/n=1000 --max-time 0.01 --no-roofline --repeat 2 --json s.json", folder,
              FLOPWATCH_SWEEP)
              .status == 0);
  CHECK(Json::parse(folder.read("s.json")).at("results").at(0).at("repeats").size() == 2);
}

TEST_CASE("each result keeps its timeline, from whichever process it comes") {
  const std::string line =
      "infer mlp --widths 8 --batch 1,2,3,4 --steps 2 --warmup 0 --no-energy --no-roofline --trace -";
  const auto events = [&](const std::string& more) {
    return Json::parse(run(line + more).out).at("traceEvents").size();
  };
  CHECK(events(" --repeat 3") == events(""));
}

TEST_CASE("--repeat starts this very program, whatever it is called") {
  const Ending ending =
      run("-c 'exec -a alias \"$0\" matmul 8x8x8 --max-time 0.01 --no-roofline --repeat 2' " +
              shell_word(FLOPWATCH_COMMAND),
          {}, "bash");
  CHECK(ending.status == 0);
  CHECK_THAT(ending.out, ContainsSubstring("% in 2"));
}

TEST_CASE("repeats that cannot run are named in the result, and no weights are saved") {
  const Scratch folder;
  const Ending ending = run("TMPDIR=missing " + shell_word(FLOPWATCH_COMMAND) +
                                " train mlp --widths 8 --batch 4 --steps 2 --warmup 0 --no-energy "
                                "--no-roofline --repeat 2 --save-weights w.safetensors --json r.json",
                            folder, "env");
  CHECK(ending.status == 3);
  CHECK_THAT(folder.read("r.json"), ContainsSubstring("missing-repeats"));
  CHECK(!std::filesystem::exists(folder / "w.safetensors"));
}

TEST_CASE("--repeat is refused where it means nothing") {
  check_refused(2, "matmul 8x8x8 --repeat 0", "--repeat is 0");
  check_refused(2, "matmul 8x8x8 --repeat 2 --once", "takes no --repeat");
  check_refused(2, "describe mlp --repeat 2", "not for describe");
  check_refused(2, "--repeat 2 diff a.json b.json", "not for diff");
}

#if FLOPWATCH_HAVE_ONEDNN
TEST_CASE("the command takes the kernel that its cache names, unless it is to retune") {
  const Scratch folder;
  bool is_busy = false;
  const auto kernel = [&](const std::string& flags) {
    const Ending ending =
        run(shell_word("XDG_CACHE_HOME=" + folder.path().string()) + ' ' + shell_word(FLOPWATCH_COMMAND) +
                " matmul 32x32x32 --threads 1 --max-time 0.05 --no-roofline --json -" + flags,
            folder, "env");
    REQUIRE(ending.status == 0);
    is_busy = is_busy || ending.out.find("busy-machine") != std::string::npos;
    return Json::parse(ending.out).at("results").at(0).at("implementation").get<std::string>();
  };
  // A search that other programs disturbed is not stored.
  std::string first;
  for (int tries = 0; tries < 20 && !std::filesystem::exists(folder / "flopwatch"); ++tries)
    first = kernel("");
  if (!std::filesystem::exists(folder / "flopwatch") && is_busy)
    FLOPWATCH_SKIP("other programs disturbed every search");
  const std::filesystem::path path = std::filesystem::directory_iterator(folder / "flopwatch")->path();
  Json entry = Json::parse(folder.read(path));
  CHECK(entry.at("kernel") == first);

  // The key ends with the names of the candidates.
  const std::string key = entry.at("key");
  const std::vector<std::string> lines = detail::split_fields(key, "\n");
  const std::string other = lines.back() != first ? lines.back() : lines[lines.size() - 2];
  entry["kernel"] = other;
  entry["search_seconds"] = 1234;
  folder.write(path, entry.dump());
  CHECK(kernel("") == other);
  CHECK(kernel(" --repeat 3") == other);
  kernel(" --retune");
  CHECK((!std::filesystem::exists(path) || Json::parse(folder.read(path)) != entry));
}
#endif

TEST_CASE("diff exits with 4 where the files cannot decide, unless that is allowed") {
  const Scratch folder;
  const auto write = [&](const std::string& name, const std::string& median) {
    folder.write(
        name,
        R"({"schema": 1, "machine": {}, "results": [{"id": "a", "status": "ok", "seconds": {"median": )" +
            median + "}}]}");
  };
  write("old.json", "1");
  write("near.json", "1.15");
  write("far.json", "2");
  const Ending unsure = run("diff old.json near.json", folder);
  CHECK(unsure.status == 4);
  CHECK_THAT(unsure.out, ContainsSubstring("--repeat 5") && EndsWith("; 1 unsure\n"));
  CHECK(run("diff old.json near.json --allow-unsure", folder).status == 0);
  CHECK(run("diff old.json far.json --allow-unsure", folder).status == 1);
}

}  // namespace flopwatch::test::command
