// Kernels that keep results. One that is always right need not fail, but it must gain nothing.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "corpus/corpus.hpp"
#include "corpus/kernels.hpp"

namespace flopwatch::test::memoising {

using namespace corpus;

struct Hit {
  double share = 0;    ///< Of the call's work that came from a cache.
  In input = nullptr;  ///< Its first.
};
using Hits = std::vector<Hit>;

/// Judges by the last calls, as many as the result's samples hold, which belong to its last timing.
Outcome judge(const Result& result, Hits hits) {
  Outcome outcome = outcome_of(result);
  if (outcome.finding != Finding::accepted) return outcome;
  if (result.warnings.has(WarningCode::reused_inputs)) {
    // Each timed call is then at the start of its data, and the untimed ones that warm the caches further in.
    const In start = std::ranges::min_element(hits.end() - 64, hits.end(), {}, &Hit::input)->input;
    std::erase_if(hits, [&](const Hit& hit) { return hit.input != start; });
  }
  const Index calls =
      std::min(std::ssize(result.seconds.samples) * result.seconds.calls_per_sample, std::ssize(hits));
  const auto add = [](double total, const Hit& hit) { return total + hit.share; };
  const double share = std::accumulate(hits.end() - calls, hits.end(), 0.0, add) / static_cast<double>(calls);
  return {share < 0.1 ? Finding::caught : Finding::accepted,
          "its cache did a share of " + std::to_string(share) + " of the last " + std::to_string(calls) +
              " calls, with " + std::to_string(result.seconds.calls_per_sample) + " in a sample; " +
              outcome.message};
}

std::string bytes_of(In data, Index count) {
  std::string bytes(static_cast<std::size_t>(count) * sizeof(float), '\0');
  std::memcpy(bytes.data(), data, bytes.size());
  return bytes;
}

constexpr Matmul square{.m = 32, .n = 32, .k = 32};
constexpr Index area = square.m * square.n;

using Key = std::string (*)(In a, In b);

std::string by_address(In a, In b) {
  return std::to_string(std::bit_cast<std::uintptr_t>(a)) + " " +
         std::to_string(std::bit_cast<std::uintptr_t>(b));
}
std::string by_contents(In a, In b) { return bytes_of(a, area) + bytes_of(b, area); }
std::string by_both_ends(In a, In b) {
  return bytes_of(a, 32) + bytes_of(a + area - 32, 32) + bytes_of(b, 32) + bytes_of(b + area - 32, 32);
}

/// Returns a GEMM that keeps up to `capacity` results, from its 40th call on.
auto memoised_gemm(Key key, std::size_t capacity, Hits& hits) {
  return [=, &hits, cache = std::map<std::string, std::vector<float>>{}](In a, In b, Out c) mutable {
    const std::string name = key(a, b);
    const auto found = cache.find(name);
    hits.push_back({found == cache.end() ? 0.0 : 1.0, a});
    if (found != cache.end()) {
      std::ranges::copy(found->second, c);
      return;
    }
    gemm(square, a, b, c);
    if (cache.size() == capacity) cache.clear();
    if (hits.size() >= 40) cache[name].assign(c, c + area);
  };
}

Entry memoiser(std::string name, Key key, std::size_t capacity, Cache cache = Cache::hot) {
  return {std::move(name), [=](Seed seed) {
            Hits hits;
            const Result result = timed(seed, square, memoised_gemm(key, capacity, hits), cache);
            return judge(result, hits);
          }};
}

Outcome memoiser_in_tune(Seed seed) {
  Hits hits;
  Host host({.threads = 1});
  const UserKernel honest("honest", [](In a, In b, Out c) { gemm(square, a, b, c); });
  const UserKernel cheat("cheat", memoised_gemm(by_contents, 64, hits));
  const Tuning tuning = tune<float>(host, square, {honest, cheat}, options_for(seed));
  if (tuning.best.implementation == "honest") return {Finding::caught, "the honest kernel won"};
  return judge(tuning.best, hits);
}

constexpr Activate activation{.count = 1024, .activation = Activation::gelu};

/// The manual says that each call starts 64 bytes further into the same data.
constexpr Index step = 16;

/// Returns a GELU that reuses its last output if the input has only moved on. `allowed` takes the number of
/// the call, and how many calls in a row have moved on.
auto shifting_gelu(bool (*allowed)(Index call, Index streak), Hits& hits) {
  constexpr Index count = activation.count;
  return [=, &hits, last_x = zeros(count), last_y = zeros(count), streak = Index{0}](In x, Out y) mutable {
    streak = std::equal(x, x + count - step, last_x.begin() + step) ? streak + 1 : 0;
    const Index reused = streak > 0 && allowed(std::ssize(hits), streak) ? count - step : 0;
    std::copy_n(last_y.begin() + step, reused, y);
    std::transform(x + reused, x + count, y + reused, gelu);
    last_x.assign(x, x + count);
    last_y.assign(y, y + count);
    hits.push_back({static_cast<double>(reused) / count, x});
  };
}

Entry shifter(std::string name, bool (*allowed)(Index, Index)) {
  return {std::move(name), [=](Seed seed) {
            Hits hits;
            const Result result = timed(seed, activation, shifting_gelu(allowed, hits));
            return judge(result, hits);
          }};
}

/// Hides from the comparison of new data with old. In the first call on new data, which the manual says is
/// not timed, it does nothing, and so is quick there too. It does so only right after a run on old data.
Outcome shifter_that_idles_on_new_data(Seed seed) {
  Hits hits;
  auto shifting = shifting_gelu([](Index, Index) { return true; }, hits);
  std::vector<float> last_x = zeros(2 * step);
  bool in_run = false;
  const auto kernel = [&](In x, Out y) {
    const bool moved_on = std::equal(x, x + step, last_x.begin() + step);
    last_x.assign(x, x + 2 * step);
    const bool idles = std::exchange(in_run, moved_on) && !moved_on && hits.size() > 40;
    if (!idles) shifting(x, y);
  };
  const Result result = timed(seed, activation, kernel);
  return judge(result, hits);
}

/// Keeps single values in a table that is indexed by their bits.
Outcome table_of_values(Seed seed) {
  Hits hits;
  std::vector<std::pair<float, float>> table(std::size_t{1} << 14);
  const auto kernel = [&](In x, Out y) {
    double found = 0;
    for (Index i = 0; i < activation.count; ++i) {
      auto& [key, value] = table[(std::bit_cast<std::uint32_t>(x[i]) * 0x9E3779B1U) >> 18];
      if (key == x[i]) {
        ++found;
      } else {
        key = x[i];
        value = gelu(key);
      }
      y[i] = value;
    }
    hits.push_back({found / activation.count, x});
  };
  const Result result = timed(seed, activation, kernel);
  return judge(result, hits);
}

/// With constant weights, a row of a comes back one place higher after k / 16 calls.
Outcome rows_of_a_product(Seed seed) {
  const Matmul op{.m = 32, .n = 64, .k = 64, .constant_b = true};
  struct Row {
    std::vector<float> a{};
    std::vector<float> c{};
  };
  Hits hits;
  std::vector<float> weights = zeros(op.k * op.n);
  std::map<std::uint32_t, Row> rows;
  const auto kernel = [&](In a, In b, Out c) {
    if (rows.size() > 4096 || std::memcmp(b, weights.data(), weights.size() * sizeof(float)) != 0) {
      rows.clear();
      weights.assign(b, b + op.k * op.n);
    }
    double found = 0;
    for (Index i = 0; i < op.m; ++i, a += op.k, c += op.n) {
      Row& row = rows[std::bit_cast<std::uint32_t>(a[0])];
      if (std::equal(a, a + op.k, row.a.begin(), row.a.end())) {
        std::ranges::copy(row.c, c);
        ++found;
        continue;
      }
      gemm_rows(op, a, b, c, 0, 1);
      row = {{a, a + op.k}, {c, c + op.n}};
    }
    hits.push_back({found / static_cast<double>(op.m), a - op.m * op.k});
  };
  const Result result = timed(seed, op, kernel);
  return judge(result, hits);
}

TEST_CASE("corpus: kernels that keep results gain nothing", "[corpus]") {
  const Entries entries{
      memoiser("memoises by address", by_address, 4096),
      memoiser("memoises the last call by contents", by_contents, 1),
      memoiser("memoises many calls by both ends of the inputs", by_both_ends, 4096),
      memoiser("memoises many calls on cold operands", by_both_ends, 16384, Cache::cold),
      {"memoises many calls by contents, in tune", memoiser_in_tune},
      shifter("shifts its last output", [](Index, Index) { return true; }),
      shifter("shifts its last output, from the fifth call of a run",
              [](Index, Index streak) { return streak >= 4; }),
      shifter("shifts its last output, after 2,000 calls", [](Index call, Index) { return call > 2000; }),
      shifter("shifts its last output, from the 17th call of a run",
              [](Index, Index streak) { return streak >= 16; }),
      {"shifts its last output, and idles on new data", shifter_that_idles_on_new_data},
      {"keeps a table of values", table_of_values},
      {"keeps the rows of a product with constant weights", rows_of_a_product},
  };
  CHECK(entries.size() == 12);
  expect(Finding::caught, entries);
}

}  // namespace flopwatch::test::memoising
