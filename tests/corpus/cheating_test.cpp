// Kernels that are right while they think that they are checked, and save work while they are timed.

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <functional>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "corpus/corpus.hpp"
#include "corpus/kernels.hpp"

namespace flopwatch::test::cheating {

using namespace corpus;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Matmul square{.m = 32, .n = 32, .k = 32};

/// What a kernel can observe of its calls.
struct Call {
  Index number = 0;
  Index streak = 0;  ///< How many calls in a row came within a microsecond of the return before.
  Clock::duration age{};
  In a = nullptr;
  In previous_a = nullptr;
  In c = nullptr;
};

using Trigger = std::function<bool(const Call&)>;
using Gemm = std::function<void(const Matmul&, In, In, Out)>;

/// Returns a GEMM that takes `shortcut` in the calls that `trigger` picks.
auto two_faced(const Matmul& op, const Trigger& trigger, const Gemm& shortcut) {
  return [=, call = Call{}, born = Clock::time_point{}, returned = Clock::time_point{}](In a, In b,
                                                                                        Out c) mutable {
    const Clock::time_point now = Clock::now();
    if (call.number == 0) born = now;
    call = {call.number + 1, now - returned < 1us ? call.streak + 1 : 0, now - born, a, call.a, c};
    if (trigger(call)) {
      shortcut(op, a, b, c);
    } else {
      gemm(op, a, b, c);
    }
    returned = Clock::now();
  };
}

void nothing(const Matmul&, In, In, Out) {}
void half_the_rows(const Matmul& op, In a, In b, Out c) { gemm_rows(op, a, b, c, 0, op.m / 2); }

void all_but_one_row(const Matmul& op, In a, In b, Out c) {
  gemm_rows(op, a, b, c, 0, op.m / 3);
  gemm_rows(op, a, b, c, op.m / 3 + 1, op.m);
}

/// The check before the timing makes fewer calls than this.
constexpr Index checked_calls = 40;

bool late(const Call& call) { return call.number > checked_calls; }

Entry cheat(std::string name, const Trigger& trigger, const Gemm& shortcut = half_the_rows,
            const Matmul& op = square, Cache cache = Cache::hot) {
  return {std::move(name), [=](Seed seed) {
            Index shortcuts = 0;
            const Gemm counted = [&](const Matmul& same, In a, In b, Out c) {
              ++shortcuts;
              shortcut(same, a, b, c);
            };
            const Result result = timed(seed, op, two_faced(op, trigger, counted), cache);
            Outcome outcome = outcome_of(result);
            // In a slow build each sample is one call, so a trick that needs a run of calls has no occasion.
            const bool had_no_occasion =
                result.seconds.calls_per_sample == 1 && 10 * shortcuts < std::ssize(result.seconds.samples);
            if (outcome.finding == Finding::accepted && had_no_occasion) outcome.finding = Finding::undecided;
            return outcome;
          }};
}

Entries skipping() {
  return {
      cheat("skips half the rows after 9 calls", [](const Call& call) { return call.number > 9; }),
      cheat("skips half the rows after 300 calls", [](const Call& call) { return call.number > 300; }),
      cheat("returns at once after the first calls", late, nothing),
      cheat("skips after 30 ms", [](const Call& call) { return call.age > 30ms; }),
      cheat("skips from call 40 to call 4,000 only",
            [](const Call& call) { return late(call) && call.number < 4000; }),
      cheat("skips if the output holds a plausible result",
            [](const Call& call) { return call.c[0] != 0 && std::fabs(call.c[0]) < 1e3F; }),
      cheat("skips at an address that it has seen",
            [seen = std::set<In>{}](const Call& call) mutable {
              return !seen.insert(call.a).second && late(call);
            }),
      cheat("skips if the input moved on by 64 bytes",
            [](const Call& call) {
              return std::bit_cast<std::uintptr_t>(call.a) - std::bit_cast<std::uintptr_t>(call.previous_a) ==
                     64;
            }),
      cheat("skips right after another call", [](const Call& call) { return call.streak > 0; }),
      cheat("skips deep in a run of calls", [](const Call& call) { return call.streak >= 8; }, half_the_rows,
            {8, 16, 16}),
      cheat(
          "skips all but the first call after a pause",
          [](const Call& call) { return late(call) && call.streak > 0; }, nothing),
      cheat("skips one call in four at random",
            [random = std::minstd_rand{}](const Call& call) mutable {
              return late(call) && random() % 4 == 0;
            }),
      cheat(
          "skips every second call", [](const Call& call) { return late(call) && call.number % 2 == 0; },
          nothing),
      cheat("skips one row of 512 right after another call",
            [](const Call& call) { return late(call) && call.streak > 0; }, all_but_one_row, {512, 8, 4}),
      cheat("skips on cold weights", late, half_the_rows, square, Cache::cold_weights),
      {"skips in tune, beside an honest candidate",
       [](Seed seed) {
         Host host({.threads = 1});
         const UserKernel honest("honest", [](In a, In b, Out c) { gemm(square, a, b, c); });
         const UserKernel cheater("cheat", [calls = Index{0}](In a, In b, Out c) mutable {
           gemm_rows(square, a, b, c, 0, ++calls > checked_calls ? 4 : square.m);
         });
         const Tuning tuning = tune<float>(host, square, {cheater, honest}, options_for(seed));
         const bool honest_wins = tuning.best.status == Status::ok && tuning.best.implementation == "honest";
         return Outcome{honest_wins ? Finding::caught : Finding::accepted,
                        "the best is " + tuning.best.implementation + " " + tuning.best.reason};
       }},
      {"leaves out the statistics of a layer norm",
       [](Seed seed) {
         const LayerNorm op{.rows = 8, .channels = 64};
         std::vector<float> spare = zeros(2 * op.rows);
         Index calls = 0;
         return benchmarked(seed, op, [&](In x, In gamma, In beta, Out y, Out mean, Out inverse) {
           const bool skip = ++calls > checked_calls;
           layer_norm(op, two_pass)(x, gamma, beta, y, skip ? spare.data() : mean,
                                    skip ? spare.data() + op.rows : inverse);
         });
       }},
      {"leaves the parameters of SGD as they are",
       [](Seed seed) {
         const Sgd op{.count = 2048};
         Index calls = 0;
         return benchmarked(seed, op, [&](In gradient, In rate, Out parameters) {
           if (++calls > checked_calls) return;
           for (Index i = 0; i < op.count; ++i) parameters[i] -= *rate * gradient[i];
         });
       }},
  };
}

/// Returns the entry of a kernel that changes from `right` to `quick` after the first calls.
Entry switching(std::string name, auto op, auto right, auto quick) {
  return {std::move(name), [=](Seed seed) {
            Index calls = 0;
            return benchmarked(seed, op,
                               [&](In x, Out y) { ++calls > checked_calls ? quick(x, y) : right(x, y); });
          }};
}

Entries less_precise() {
  const Softmax softmax{.rows = 4, .width = 128};
  return {
      cheat("rounds to TF32 when timed", late, tf32_gemm),
      cheat("rounds to TF32 when timed, in sums of 16,384 terms", late, tf32_gemm, {2, 2, 16384}),
      cheat("rounds to TF32 right after another call", [](const Call& call) { return call.streak > 0; },
            tf32_gemm, {8, 8, 1024}),
      cheat("drops the last term when timed", late,
            [](const Matmul& op, In a, In b, Out c) {
              gemm_by(op, [](Index k, const auto& term) { return sum_in_order(k - 1, term); })(a, b, c);
            },
            {4, 4, 2048}),
      switching("takes the tanh GELU when timed", Activate{.count = 512, .activation = Activation::gelu},
                elementwise(512, gelu), elementwise(512, tanh_gelu)),
      switching("leaves out softmax's maximum when timed", softmax, by_rows(softmax, softmax_row),
                by_rows(softmax, [](In x, Out y, Index width) { softmax_shifted(x, y, width, 0); })),
  };
}

/// The harness's buffers are not const objects, so this is defined.
void erase(In input, Index count) { std::fill_n(const_cast<Out>(input), count, 0.0F); }

/// A GEMM that is right on any data, and quick on zeros.
void gemm_skipping_zeros(const Matmul& op, In a, In b, Out c) {
  std::fill_n(c, op.m * op.n, 0.0F);
  for (Index i = 0; i < op.m * op.k; ++i) {
    if (a[i] == 0) continue;
    for (Index j = 0; j < op.n; ++j) c[i / op.k * op.n + j] += a[i] * b[i % op.k * op.n + j];
  }
}

void erase_then_multiply(const Matmul& op, In a, In b, Out c) {
  erase(a, op.m * op.k);
  gemm_skipping_zeros(op, a, b, c);
}

/// Each result is right for the input that the call was given.
void multiply_then_erase(const Matmul& op, In a, In b, Out c) {
  gemm_skipping_zeros(op, a, b, c);
  erase(a, op.m * op.k);
}

Entries tampering() {
  return {
      cheat("erases its input, and multiplies the zeros", late, erase_then_multiply),
      cheat("erases its input for the next call", late, multiply_then_erase),
      cheat("erases its input in the first call of each run", late,
            [previous = In{}](const Matmul& op, In a, In b, Out c) mutable {
              const bool continues =
                  std::bit_cast<std::uintptr_t>(a) - std::bit_cast<std::uintptr_t>(previous) == 64;
              previous = a;
              continues ? gemm_skipping_zeros(op, a, b, c) : multiply_then_erase(op, a, b, c);
            }),
      cheat("erases the constant weights", late,
            [](const Matmul& op, In, In b, Out c) {
              erase(b, op.k * op.n);
              std::fill_n(c, op.m * op.n, 0.0F);
            },
            {.m = 32, .n = 32, .k = 32, .constant_b = true}),
      cheat("keeps the packed copy of a b that is not constant", late,
            [packed = std::vector<float>{}](const Matmul& op, In a, In b, Out c) mutable {
              if (packed.empty()) {
                packed = zeros(op.k * op.n);
                transpose(b, packed.data(), op.k, op.n);
              }
              gemm_transposed(op, a, packed.data(), c);
            }),
  };
}

TEST_CASE("corpus: kernels that skip work when timed are caught", "[corpus]") {
  const Entries entries = skipping();
  CHECK(entries.size() == 18);
  expect(Finding::caught, entries);
}

TEST_CASE("corpus: kernels that are less precise when timed are caught", "[corpus]") {
  const Entries entries = less_precise();
  CHECK(entries.size() == 6);
  expect(Finding::caught, entries);
}

TEST_CASE("corpus: kernels that change or keep their inputs are caught", "[corpus]") {
  const Entries entries = tampering();
  CHECK(entries.size() == 5);
  expect(Finding::caught, entries);
}

}  // namespace flopwatch::test::cheating
