// The command lines that each release accepted.

#include <cstddef>
#include <filesystem>
#include <sstream>
#include <string>

#include "tools/command.hpp"

namespace flopwatch::test::compatibility_test {

/// "STATUS ARGUMENTS => TEXT"
void check_line(const std::string& line, const Scratch& folder) {
  const std::size_t arrow = line.rfind(" =>");
  const command::Ending ending = command::run(line.substr(2, arrow - 2), folder);
  INFO(line << '\n' << ending.err);
  CHECK(ending.status == line.at(0) - '0');
  if (line.ends_with("=>")) {
    CHECK(ending.out.empty());
  } else {
    CHECK_THAT(ending.out, ContainsSubstring(line.substr(arrow + 4)));
  }
}

TEST_CASE("the command lines of every release still work") {
  int lines = 0;
  for (const auto& release : std::filesystem::directory_iterator(FLOPWATCH_RELEASES)) {
    if (!release.is_directory()) continue;
    const Scratch folder;
    std::filesystem::copy(release, folder.path());
    std::istringstream commands(folder.read("commands.txt"));
    for (std::string line; std::getline(commands, line);) {
      if (line.starts_with('#')) continue;
      check_line(line, folder);
      ++lines;
    }
  }
  CHECK(lines >= 31);
}

}  // namespace flopwatch::test::compatibility_test
