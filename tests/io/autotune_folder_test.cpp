#include "flopwatch/io/autotune_folder.hpp"

#include <filesystem>
#include <iterator>
#include <optional>
#include <string>
#include <thread>

#include "support/catch.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::autotune_folder_test {

/// Returns what a new process would find, or "miss".
std::string found_in(const std::filesystem::path& folder, const std::string& key,
                     const AutotuneCacheOptions& options = {}) {
  return open_autotune_cache(folder, options)
      .store()
      ->find(key)
      .value_or(detail::StoredChoice{"miss"})
      .kernel;
}

TEST_CASE("a lasting choice is found by the next process, under its own key alone") {
  const Scratch scratch;
  const std::filesystem::path folder = scratch / "a" / "b";
  const AutotuneCache cache = open_autotune_cache(folder);
  cache.store()->store("brief", {"x", 1}, false);
  CHECK(cache.store()->find("brief").value().kernel == "x");
  CHECK_FALSE(std::filesystem::exists(folder));
  cache.store()->store("op \"1\"\n", {"y", 0.5}, true);
  CHECK(open_autotune_cache(folder).store()->find("op \"1\"\n").value().search_seconds == 0.5);
  CHECK(found_in(folder, "op \"1\"\n") == "y");
  CHECK(found_in(folder, "op \"1\"\n", {.retune = true}) == "miss");
  CHECK(found_in(folder, "brief") == "miss");
}

TEST_CASE("a retuned choice that does not last still ends the old one, and a copy has all that were used") {
  const Scratch scratch;
  for (const char* const key : {"kept", "retuned"})
    open_autotune_cache(scratch / "a").store()->store(key, {"old", 1}, true);
  open_autotune_cache(scratch / "a", {.retune = true}).store()->store("retuned", {"new", 1}, false);
  CHECK(found_in(scratch / "a", "retuned") == "miss");

  const AutotuneCache cache = open_autotune_cache(scratch / "a");
  CHECK(cache.store()->find("kept"));
  cache.store()->store("brief", {"new", 1}, false);
  cache.store()->copy_to((scratch / "b").string());
  CHECK(found_in(scratch / "b", "kept") == "old");
  CHECK(found_in(scratch / "b", "brief") == "new");
}

TEST_CASE("a damaged or stale entry is a miss, and is replaced") {
  const Scratch folder;
  open_autotune_cache(folder.path()).store()->store("op", {"y", 1}, true);
  const std::string name = std::filesystem::directory_iterator(folder.path())->path().filename().string();
  const std::string whole = folder.read(name);
  const auto replaced = [&](const std::string& part, const std::string& by) {
    return std::string(whole).replace(whole.find(part), part.size(), by);
  };
  for (const std::string& text :
       {std::string(), whole.substr(0, whole.size() / 2), std::string("[1]"), std::string(100, '\0'),
        std::string(60'000, '['), replaced("flopwatch ", "flopwatch 0"), replaced("\"y\"", "7"),
        replaced("1.0}", "null}")}) {
    folder.write(name, text);
    CHECK(found_in(folder.path(), "op") == "miss");
    open_autotune_cache(folder.path()).store()->store("op", {"z", 1}, true);
    CHECK(found_in(folder.path(), "op") == "z");
  }
}

TEST_CASE("a folder that cannot be made is no error") {
  const Scratch scratch;
  scratch.write("file", "mine");
  const AutotuneCache cache = open_autotune_cache(scratch / "file" / "cache");
  cache.store()->store("op", {"y", 1}, true);
  CHECK(cache.store()->find("op").value().kernel == "y");
  CHECK(scratch.read("file") == "mine");
}

TEST_CASE("a reader never sees half of another's entry") {
  const Scratch folder;
  const auto write = [&](char letter) {
    open_autotune_cache(folder.path()).store()->store("op", {std::string(9000, letter), 1}, true);
  };
  write('a');
  std::thread other([&] {
    for (int i = 0; i < 20; ++i) write('b');
  });
  int whole = 0;
  for (int i = 0; i < 20; ++i) {
    write('a');
    whole += found_in(folder.path(), "op").size() == 9000 ? 1 : 0;
  }
  other.join();
  CHECK(whole == 20);
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

}  // namespace flopwatch::test::autotune_folder_test
