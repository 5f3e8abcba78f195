#include <string>

#include "flopwatch/bench/train/train.hpp"
#include "models/fixtures.hpp"
#include "support/refusal.hpp"
#include "support/remote.hpp"

namespace flopwatch::test::footprint_test {

using namespace fixtures;

TEST_CASE("a batch that does not fit is refused before any allocation, with one that does") {
  const bool training = GENERATE(true, false);
  const Remote remote(76'000'000);
  const AnyBackend device = Remote(remote);
  // Its activations are large beside its products, which keeps the test quick.
  Network net("wide");
  net.add("fc", layers::Linear{2}, net.add("mean", layers::GlobalAveragePool{}, net.input({{64, 64, 4}})));
  const auto attempt = [&](Index batch) {
    const RunOptions options{.batch = batch, .steps = 1, .warmup = 0};
    return training ? train<float>(device, net, options) : infer<float>(device, net, options);
  };
  const std::string message = refusal([&] { attempt(1'000'000); }, ErrorKind::cannot_run);
  CHECK(remote.counts().allocations == 0);
  CHECK(remote.counts().kernels_calls == 0);
  REQUIRE_THAT(message,
               Matches("wide .*, batch 1000000 needs .* GB .*; 76.0 MB are free. Batch [0-9]+ fits."));

  const Index named = std::stoll(message.substr(message.rfind("Batch ") + 6));
  CHECK(attempt(named).status == Status::ok);
  CHECK_THAT(refusal([&] { attempt(named + (named / 4) + 1); }, ErrorKind::cannot_run),
             ContainsSubstring("fits"));
}

TEST_CASE("a larger batch never needs less memory") {
  for (const Mode mode : {Mode::inference, Mode::training}) {
    Index before = 0;
    for (Index batch = 1; batch < 100'000; batch += 1 + (batch / 7)) {
      const auto lowered =
          detail::lower_step(models::mlp(), DType::f32, mode, batch, {}, [](const Op&) { return true; });
      const Index need = detail::estimate_footprint(lowered.program, detail::any_device(true)).total();
      INFO("batch " << batch);
      CHECK(need >= before);
      before = need;
    }
  }
}

TEST_CASE("the memory that is asked for up front covers the filters that Winograd's kernels pack") {
  Network net("deep");
  Node x = net.input({{4, 4, 512}});
  constexpr Index depth = 40;
  for (Index i = 0; i < depth; ++i)
    x = net.add(detail::concat("conv", i), layers::Conv{.channels = 512, .kernel = {3}, .padding = {1}}, x);
  const auto allowance = [&](Index batch) {
    return detail::estimate_footprint(
               detail::lower_step(net, DType::f32, Mode::inference, batch, {}, [](const Op&) { return true; })
                   .program,
               detail::any_device(true))
        .total();
  };
  constexpr Index transformed = depth * 6 * 6 * 512 * 512 * 4;
  // With 47 tiles they are not tried, and a packed filter has only its 3 x 3 numbers.
  CHECK(allowance(48) - allowance(47) > transformed * 3 / 4);
}

TEST_CASE("a model whose weights do not fit allocates nothing") {
  const Remote remote(1'000'000);
  AnyBackend device = Remote(remote);
  CHECK_THAT(
      refusal([&] { const Model<AnyBackend, float> model(device, models::mlp()); }, ErrorKind::cannot_run),
      ContainsSubstring("4.43 MB for its weights; 1.00 MB are free"));
  CHECK_THAT(refusal([&] { static_cast<void>(train<float>(device, models::mlp())); }, ErrorKind::cannot_run),
             EndsWith("No batch fits."));
  CHECK(remote.counts().allocations == 0);
}

TEST_CASE("a plan that does not fit allocates nothing, and leaves its model usable") {
  const Remote remote(100'000'000);
  AnyBackend device = Remote(remote);
  Model<AnyBackend, float> model(device, small_resnet());
  const Index allocations = remote.counts().allocations;
  CHECK_THAT(
      refusal([&] { static_cast<void>(model.plan(Mode::training, 1'000'000)); }, ErrorKind::cannot_run),
      ContainsSubstring("gradients and optimizer"));
  CHECK(remote.counts().allocations == allocations);
  Plan plan = model.plan(Mode::training, 2);
  plan.run();
  CHECK(plan.loss() > 0);
}

TEST_CASE("the search for a batch that fits passes over those too small for the network") {
  const auto footprint_at = [](Index batch) {
    if (batch < 2) detail::bad_input("too small");
    return detail::Footprint{.activations = 1000 * batch};
  };
  for (const Index batch : {3, 4, 7, 1000}) {
    CHECK_THAT(
        refusal([&] { detail::require_fit("it", batch, 2500, 0, footprint_at); }, ErrorKind::cannot_run),
        EndsWith("Batch 2 fits."));
  }
  CHECK_THAT(refusal([&] { detail::require_fit("it", 8, 1500, 0, footprint_at); }, ErrorKind::cannot_run),
             EndsWith("No batch fits."));
}

}  // namespace flopwatch::test::footprint_test
