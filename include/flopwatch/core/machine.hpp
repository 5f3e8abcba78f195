#pragma once

// Where results were taken, as plain data. It holds no host name and no path. This file is C++17.

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace flopwatch {

struct Machine {
  std::string cpu{};
  std::string instruction_sets{};              ///< Those that matter to kernels: "avx2 fma f16c".
  int cpus = 1;                                ///< That this process may use.
  std::optional<std::int64_t> memory_bytes{};  ///< That this process may use.
  std::string os{};
  std::string compiler{};
  std::map<std::string, std::string> libraries{};    ///< Name to version.
  std::map<std::string, std::string> environment{};  ///< The variables that change speed, where set.
  std::string compiler_flags{};  ///< Those that change the code, where CMake has passed them on.
  std::string build{};           ///< What the compiler says of them: "optimized NDEBUG avx2 fma openmp".
  std::string flopwatch{};       ///< The version that ran.
};

}  // namespace flopwatch
