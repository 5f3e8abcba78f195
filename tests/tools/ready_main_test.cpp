// The ready main, in a child process whose cases end it in every way.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "flopwatch/cli/autosave.hpp"
#include "flopwatch/cli/console.hpp"
#include "flopwatch/cli/guarded_main.hpp"
#include "flopwatch/cli/run_and_report.hpp"
#include "flopwatch/cli/signals.hpp"
#include "flopwatch/io/result_reader.hpp"
#include "flopwatch/runner.hpp"
#include "tools/command.hpp"

namespace flopwatch::test::ready_main {

namespace fs = std::filesystem;
using command::Ending;

/// Runs `work` in a child process, with `folder` as both its own and its temporary folder.
Ending in_child(const Scratch& folder, const std::function<int()>& work) {
  std::cout.flush();
  const ::pid_t child = ::fork();
  if (child == 0) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGABRT})
      static_cast<void>(std::signal(signal, SIG_DFL));
    const ::rlimit no_core{};
    ::setrlimit(RLIMIT_CORE, &no_core);
    fs::current_path(folder.path());
    ::setenv("TMPDIR", folder.path().c_str(), 1);
    const bool ready =
        std::freopen("stdout", "w", stdout) != nullptr && std::freopen("stderr", "w", stderr) != nullptr;
    const int status = ready ? work() : 99;
    static_cast<void>(std::fflush(nullptr));
    std::_Exit(status);
  }
  int raw = 0;
  REQUIRE(::waitpid(child, &raw, 0) == child);
  return {command::exit_status(raw), folder.read("stdout"), folder.read("stderr")};
}

/// Runs five cases, each of which first calls `event` with its number from 1.
Ending run_five(const Scratch& folder, std::vector<const char*> arguments,
                const std::function<void(Index)>& event) {
  arguments.insert(arguments.begin(), "five");
  return in_child(folder, [&] {
    Sweep sweep;
    sweep.add("case", {{"n", {1, 2, 3, 4, 5}}}, [&](const Point& point) {
      event(point.integer("n"));
      return Result{.seconds = {.median = 1, .samples = {1}}};
    });
    return run_main(sweep, static_cast<int>(arguments.size()), arguments.data());
  });
}

std::function<void(Index)> raise_in_fourth(int signal) {
  return [signal](Index number) {
    if (number == 4) static_cast<void>(std::raise(signal));
  };
}

std::vector<fs::path> files_with(const Scratch& folder, const std::string& part) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.path())) {
    if (entry.path().filename().string().find(part) != std::string::npos) files.push_back(entry.path());
  }
  return files;
}

std::size_t count_in(const fs::path& file) { return read_results(file).results.size(); }

TEST_CASE("a run that is killed or crashes leaves its finished cases in every format") {
  const Scratch folder;
  const std::vector outputs{"--json", "json",   "--csv", "csv",           "--markdown",
                            "md",     "--html", "html",  "--google-json", "google"};
  CHECK(run_five(folder, outputs, raise_in_fourth(GENERATE(SIGKILL, SIGABRT))).status == -1);
  CHECK(count_in(folder / "json") == 3);
  for (const char* const name : {"csv", "md", "html", "google"})
    CHECK_THAT(folder.read(name), ContainsSubstring("n=3") && !ContainsSubstring("n=4"));
  CHECK(command::run("report json", folder).status == 0);
  CHECK(command::run("diff json json", folder).status == 0);

  // The next run is not locked out, and clears away what the killed one left.
  CHECK(run_five(folder, outputs, [](Index) {}).status == 0);
  CHECK(count_in(folder / "json") == 5);
  CHECK(files_with(folder, "flopwatch").empty());
}

TEST_CASE("a run without a JSON file leaves a partial one only if it is killed") {
  const Scratch folder;
  using Arguments = std::vector<const char*>;
  const Arguments outputs = GENERATE(Arguments{}, Arguments{"--json", "-"}, Arguments{"--html", "page"});
  CHECK(run_five(folder, outputs, [](Index) {}).status == 0);
  CHECK(files_with(folder, "partial").empty());
  run_five(folder, outputs, raise_in_fourth(SIGKILL));
  const std::vector<fs::path> left = files_with(folder, "partial");
  CHECK(std::ranges::count_if(left, [](const fs::path& file) {
          return file.extension() == ".json" && count_in(file) == 3;
        }) == 1);
}

TEST_CASE("SIGINT, SIGTERM and SIGHUP end a run with its table and files, even if they come with an echo") {
  const Scratch folder;
  const int signal = GENERATE(SIGINT, SIGTERM, SIGHUP);
  const Ending ending = run_five(folder, {"--json", "r"}, [&](Index number) {
    raise_in_fourth(signal)(number);
    if (signal != SIGINT) raise_in_fourth(signal)(number);
  });
  CHECK(ending.status == 130);
  CHECK_THAT(ending.out, ContainsSubstring("n=4") && !ContainsSubstring("n=5"));
  CHECK(count_in(folder / "r") == 4);
}

TEST_CASE("a second Ctrl-C ends the process, and a hangup under nohup is ignored") {
  const Scratch folder;
  const auto twice = [](Index number) {
    raise_in_fourth(SIGINT)(number);
    if (number == 4) ::usleep(100'000);
    raise_in_fourth(SIGINT)(number);
  };
  CHECK(run_five(folder, {"--json", "r"}, twice).status == -1);
  CHECK(count_in(folder / "r") == 3);
  const auto under_nohup = [] {
    static_cast<void>(std::signal(SIGHUP, SIG_IGN));
    const detail::SignalScope scope;
    return std::raise(SIGHUP) == 0 && !detail::SignalScope::flag() ? 0 : 1;
  };
  CHECK(in_child(folder, under_nohup).status == 0);
}

TEST_CASE("a failed check fails its case, and a device fault ends the run too") {
  const Scratch folder;
  const ErrorKind kind = GENERATE(ErrorKind::failed_check, ErrorKind::device_fault);
  const Ending ending = run_five(folder, {"--json", "r"}, [&](Index number) {
    if (number == 3) throw Error(kind, "kernel k went wrong");
  });
  CHECK(ending.status == 1);
  const std::vector<Result> results = read_results(folder / "r").results;
  REQUIRE(results.size() == (kind == ErrorKind::device_fault ? 3 : 5));
  CHECK(results[2].status == Status::failed);
  CHECK(results[2].reason == "kernel k went wrong");
}

TEST_CASE("a failure decides the exit status, whatever else happens") {
  const Scratch folder;
  const auto after_failure = [&](const std::vector<const char*>& outputs,
                                 const std::function<void(Index)>& event) {
    return run_five(folder, outputs,
                    [&](Index number) {
                      if (number == 1) throw Error(ErrorKind::failed_check, "wrong");
                      event(number);
                    })
        .status;
  };
  CHECK(after_failure({}, raise_in_fourth(SIGINT)) == 1);
  CHECK(after_failure({}, [](Index) { Point::skip("not here"); }) == 1);
  CHECK(after_failure({"--csv", "/dev/full"}, [](Index) {}) == 1);
}

TEST_CASE("an exception from a later case leaves the earlier ones printed and written") {
  const Scratch folder;
  const bool is_ours = GENERATE(false, true);
  const auto finish = [] { return std::vector{Result{.id = "first", .name = "first"}}; };
  const auto fail = [&]() -> std::vector<Result> {
    if (is_ours) detail::bad_input("the second is wrong");
    throw std::logic_error("the second is wrong");
  };
  const Ending ending = in_child(folder, [&] {
    return detail::guarded_main("two", [&](const std::atomic<bool>&) {
      detail::Console console({.json = "r"});
      return detail::run_and_report(
          {{{}, finish}, {{}, fail}}, console,
          {.report = [&](std::span<const Result> all, detail::Errors&) { console.print(all.front().id); }});
    });
  });
  CHECK(ending.status == (is_ours ? 2 : 3));
  CHECK(ending.out == "first");
  CHECK(ending.err == "two: the second is wrong\n");
  CHECK(count_in(folder / "r") == 1);
}

TEST_CASE("an output that fails midway stops neither the run nor the others, and the results are rescued") {
  const Scratch folder;
  fs::create_directory(folder / "gone");
  const Ending ending = run_five(folder, {"--json", "gone/r", "--csv", "csv"}, [](Index number) {
    if (number == 2) fs::remove_all("gone");
  });
  CHECK(ending.status == 2);
  CHECK_THAT(ending.out, ContainsSubstring("n=5"));
  CHECK_THAT(folder.read("csv"), ContainsSubstring("n=5"));
  const std::vector<fs::path> rescued = files_with(folder, "partial");
  REQUIRE(rescued.size() == 1);
  CHECK(count_in(rescued[0]) == 5);
  CHECK_THAT(ending.err,
             ContainsSubstring("cannot write 'gone/r'") && ContainsSubstring(rescued[0].string()));
}

TEST_CASE("a disk that fills up leaves the cases that fitted, and the whole table") {
  const Scratch folder;
  const Ending ending = run_five(folder, {"--json", "r"}, [](Index number) {
    if (number != 4) return;
    const ::rlimit full{fs::file_size("r"), RLIM_INFINITY};
    ::setrlimit(RLIMIT_FSIZE, &full);
  });
  CHECK(ending.status == 3);
  CHECK(count_in(folder / "r") == 3);
  CHECK_THAT(ending.out, ContainsSubstring("n=5"));
  CHECK_THAT(ending.err, ContainsSubstring("cannot write 'r': File too large"));
}

/// The results that `counted_format` has been given. Each takes one tick of the clock.
std::size_t& formatted() {
  static std::size_t count = 0;
  return count;
}

std::string counted_format(const Machine&, std::span<const Result> results) {
  formatted() += results.size();
  return {};
}

TEST_CASE("formats that are written whole cost in proportion to the cases") {
  const auto cost_of = [](std::size_t cases) {
    formatted() = 0;
    std::vector<Result> results;
    detail::Autosave autosave({{"unused", counted_format}}, true,
                              [&] { return static_cast<double>((100 * results.size()) + formatted()); });
    while (results.size() < cases) {
      results.emplace_back();
      autosave.keep({}, results);
    }
    return formatted();
  };
  CHECK(cost_of(10) == 55);
  CHECK(cost_of(2000) <= 13 * cost_of(200));
}

}  // namespace flopwatch::test::ready_main
