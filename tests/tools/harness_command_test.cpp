// Output formats, cache modes and diff in the command, and a program with the ready main.

#include <filesystem>
#include <string>

#include "tools/command.hpp"

namespace flopwatch::test::harness_command {

using namespace command;

std::string result_file(const std::string& results) {
  return R"({"schema": 1, "results": [)" + results + "]}";
}
std::string timed(const std::string& id, const std::string& seconds) {
  return R"({"id": ")" + id + R"(", "status": "ok", "seconds": {"median": )" + seconds + "}}";
}

/// A stand-in for a benchmark program, whose one benchmark takes `seconds`.
void write_program(const Scratch& folder, const std::string& name, const std::string& seconds) {
  folder.write(name,
               "#!/bin/sh\necho \"$0 $*\" >> calls\nwhile [ \"$1\" != --json ]; do shift; done\necho '" +
                   result_file(timed("a b", seconds)) + "' > \"$2\"\n");
  std::filesystem::permissions(folder / name, std::filesystem::perms::owner_all);
}

TEST_CASE("one run writes every format, with the roofline, the cache mode and the build") {
  const Scratch folder;
  const Ending ending = run(
      "matmul 32x32x32 --threads 1 --cache hot,cold --max-time 0.01 --json r.json --csv - --markdown r.md "
      "--google-json g.json",
      folder);
  REQUIRE(ending.status == 0);
  CHECK_THAT(ending.out, StartsWith("id,name,status,"));
  CHECK_THAT(folder.read("r.md"), ContainsSubstring("| matmul 32x32x32 cache=cold |"));
  CHECK(Json::parse(folder.read("g.json")).at("benchmarks").size() == 2);
  const Json file = Json::parse(folder.read("r.json"));
  CHECK(file.at("machine").at("build").is_string());
  CHECK_THAT(file.at("machine").at("compiler_flags").dump(), !ContainsSubstring("/"));
  CHECK(file.at("results").at(1).at("cache") == "cold");
#if defined(__x86_64__) || defined(__aarch64__)
  CHECK(file.at("results").at(0).at("roofline").at("fraction") > 0);
#endif
  CHECK(run("diff r.json r.json", folder).status == 0);
}

TEST_CASE("outputs that clash or cannot be written are refused before the run") {
  check_refused(2, "matmul 9999x9999x9999 --json - --csv -", "both name standard output");
  check_refused(2, "matmul 9999x9999x9999 --csv a --markdown ./a", "name the same file");
  check_refused(2, "matmul 9999x9999x9999 --google-json no/g.json", "there is no folder");
  check_refused(2, "matmul 2x2x2 --cache warm", "--cache: 'warm' is not one of");
  check_refused(2, "matmul 2x2x2 --only other", "no benchmark has the id");
}

TEST_CASE("diff gives status 1 for a regression beyond its threshold, and 4 where the files cannot decide") {
  const Scratch folder;
  folder.write("old.json", result_file(timed("a", "1") + "," + timed("b", "1")));
  folder.write("new.json", result_file(timed("a", "1.4") + "," + timed("b", "1")));
  folder.write("near.json", result_file(timed("a", "1.15") + "," + timed("b", "1")));
  folder.write("less.json", result_file(timed("a", "1")));
  const Ending ending = run("diff old.json new.json --markdown -", folder);
  CHECK(ending.status == 1);
  CHECK_THAT(ending.out, ContainsSubstring("| +40.0% | 25.9% | SLOWER |"));
  CHECK(run("diff new.json old.json", folder).status == 0);
  CHECK(run("diff old.json new.json --threshold 41%", folder).status == 0);
  CHECK(run("diff old.json new.json --threshold 0.39", folder).status == 1);
  CHECK(run("diff old.json near.json", folder).status == 4);
  CHECK(run("diff old.json near.json --allow-unsure", folder).status == 0);
  CHECK(run("diff old.json new.json --allow-unsure", folder).status == 1);
  CHECK(run("diff old.json less.json", folder).status == 1);
  check_refused(2, "diff old.json new.json --threshold 5", "write 5%", folder);
  check_refused(2, "diff old.json new.json --threshold=-1%", "not negative", folder);
  check_refused(2, "diff old.json", "two files", folder);
  check_refused(2, "diff old.json none.json", "cannot read 'none.json'", folder);
  check_refused(2, "diff old.json new.json --markdown new.json", "same file", folder);
}

TEST_CASE("diff pairs other thread counts only when it is asked to") {
  const Scratch folder;
  for (const int threads : {1, 2}) {
    Json result = Json::parse(timed("a/threads=" + std::to_string(threads), "1"));
    result["threads"] = threads;
    folder.write(std::to_string(threads), result_file(result.dump()));
  }
  CHECK(run("diff 1 2", folder).status == 1);
  CHECK(run("diff 1 2 --across-threads", folder).status == 0);
  check_refused(2, "diff --run 1 2 --across-threads", "--across-threads", folder);
}

TEST_CASE("diff --run takes turns between two programs, and hands both its arguments") {
  const Scratch folder;
  write_program(folder, "old one", "0.001");
  write_program(folder, "new", "0.002");
  const Ending ending = run("diff --run 'old one' ./new -- --axis n=1", folder);
  CHECK(ending.status == 1);
  CHECK_THAT(ending.out, ContainsSubstring("+100.0% to +100.0%      8  SLOWER"));
  CHECK_THAT(folder.read("calls"),
             ContainsSubstring("./new --axis n=1 --no-roofline") && ContainsSubstring("--only=a b"));
  CHECK_THAT(folder.read("calls"), ContainsSubstring("--no-energy"));
  folder.write("calls", "");
  CHECK(run("diff --run new new -- --energy", folder).status == 0);
  CHECK_THAT(folder.read("calls"), ContainsSubstring("--energy") && !ContainsSubstring("--no-energy"));
  check_refused(2, "diff --run new ./none", "cannot run './none'", folder);
  check_refused(2, "diff --run false new", "'false' wrote no results, and gave status 1", folder);
  CHECK(run("diff --run new false", folder).status == 1);
  write_program(folder, "untimed", "null");
  check_refused(3, "diff --run untimed untimed", "nothing was compared", folder);
  folder.write("untimed", folder.read("new") + "exit 23\n");
  CHECK_THAT(run("diff --run new untimed", folder).out,
             ContainsSubstring("gave status 23") && ContainsSubstring("1 regression"));
}

TEST_CASE("diff --run drives the ready main, and the command itself") {
  const std::string sweep = shell_word(FLOPWATCH_SWEEP);
  const std::string own = shell_word(FLOPWATCH_COMMAND);
  const std::string lenient = "diff --run --threshold 100000% --max-time 0.1 ";
  CHECK_THAT(run(lenient + sweep + ' ' + sweep + " -- --filter sum").out,
             ContainsSubstring("\nsum/n=1000 ") && ContainsSubstring("0 regressions in 1 result"));
  CHECK_THAT(run(lenient + own + ' ' + own + " -- matmul 2x2x2 --backend reference").out,
             ContainsSubstring("0 regressions in 1 result"));
}

TEST_CASE("the ready main lists, filters, overrides axes and writes files") {
  const Scratch folder;
  const auto sweep = [&](const std::string& arguments) { return run(arguments, folder, FLOPWATCH_SWEEP); };
  CHECK(sweep("--list --filter f64 --filter sum --axis n=3,4").out ==
        "saxpy/dtype=f64/n=3\nsaxpy/dtype=f64/n=4\nsum/n=3\nsum/n=4\n");
  const Ending ending = sweep("--only sum/n=1000 --once --json -");
  CHECK(ending.status == 0);
  CHECK(Json::parse(ending.out).at("results").at(0).at("seconds").at("samples").size() == 1);
  const Ending partly = sweep("--filter sum --axis n=-1,5 --max-time 0.001 --csv r.csv");
  CHECK(partly.status == 1);
  CHECK_THAT(folder.read("r.csv"),
             ContainsSubstring("sum/n=-1,sum,failed,") && ContainsSubstring("sum/n=5,sum,ok,"));
  for (const char* const wrong : {"--axis n", "--axis n=", "--axis m=1", "--filter none", "--max-time 0",
                                  "--what", "--json no/r.json"}) {
    const Ending refused = sweep(wrong);
    INFO(wrong << ": " << refused.err);
    CHECK((refused.status == 2 && refused.err.starts_with("example_sweep: ") && refused.out.empty()));
  }
}

#if !FLOPWATCH_COMMAND_HAS_MPI
TEST_CASE("a build without MPI refuses to be one of several ranks") {
  const std::string under_mpirun = "OMPI_COMM_WORLD_SIZE=2 " + command::shell_word(FLOPWATCH_COMMAND);
  const Ending ending = run(under_mpirun + " train mlp", {}, "env");
  CHECK(ending.status == 3);
  CHECK_THAT(ending.err, ContainsSubstring("--preset mpi"));
  CHECK(run(under_mpirun + " list", {}, "env").status == 0);
}
#endif

}  // namespace flopwatch::test::harness_command
