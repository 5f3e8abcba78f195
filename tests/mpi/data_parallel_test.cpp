// Training on several ranks.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "flopwatch/bench/ranks/merged_result.hpp"
#include "flopwatch/bench/ranks/topology.hpp"
#include "flopwatch/benchmark.hpp"
#include "flopwatch/core/agreement.hpp"
#include "models/fixtures.hpp"
#include "mpi/world.hpp"
#include "run/careless.hpp"
#include "support/refusal.hpp"
#include "support/remote.hpp"

namespace flopwatch::test::data_parallel_test {

using namespace fixtures;

Network smooth_network() {
  Network net("smooth");
  Node x = net.input({.shape = {6, 6, 2}});
  x = net.add("conv", layers::Conv{.channels = 4, .kernel = {3}, .bias = true}, x);
  x = net.add("first", layers::Activate{Activation::tanh}, x);
  x = net.add("hidden", layers::Linear{.features = 24, .flatten = true}, x);
  x = net.add("second", layers::Activate{Activation::gelu}, x);
  net.add("head", layers::Linear{.features = 5}, x);
  return net;
}

RunOptions brief(const Ranks& ranks, Index batch = 2) {
  return {.batch = batch,
          .steps = 3,
          .warmup = 0,
          .optimizer = {.learning_rate = 0.1, .momentum = 0.5},
          .roofline = false,
          .energy = {.enabled = false},
          .ranks = ranks,
          .one_rank_baseline = false};
}

struct Trained {
  Result result;
  Numbers update;
  NamedTensors output;
};

Trained trained(const AnyBackend& device, RunOptions options) {
  const Network network = smooth_network();
  Trained all;
  NamedTensors weights;
  options.tensors.final_weights = &weights;
  if (!options.table) options.tensors.output = &all.output;
  all.result = train<float>(device, network, options);
  all.update = numbers(weights);
  detail::State untrained(reference_backend(), network, DType::f32, options.seed);
  untrained.allocate_weights();
  const Numbers start = numbers(untrained.weights());
  for (std::size_t i = 0; i < all.update.size(); ++i) all.update[i] -= start.at(i);
  return all;
}

TEST_CASE("several ranks make the update of one rank on the joined batch", "[.ranks]") {
  const Ranks ranks = world();
  const Trained one = trained(reference_backend(), brief({}, 2 * Index{ranks.size()}));
  for (const AnyBackend& device : rank_backends()) {
    INFO(device.info().backend);
    const Trained all = trained(device, brief(ranks));
    CHECK(distance(all.update, one.update) < 1e-4);
    CHECK(distance(all.result.losses, one.result.losses) < 1e-4);
    CHECK(distance(numbers(all.output), numbers(one.output)) < 1e-4);
    CHECK(all.result.flops == one.result.flops);
    CHECK(all.result.parallel.value().transport ==
          (device.info().clock == "device" ? "MPI through the host" : "MPI"));
  }
  CHECK(distance(trained(reference_backend(), brief({})).update, one.update) > 0.1);
}

TEST_CASE("ranks share a given batch, and the rows of a table", "[.ranks]") {
  const Ranks ranks = world();
  const NamedTensors input{{"input", random_tensor({4, 2, 6, 6}, "x")},
                           {"labels", HostTensor({4}, std::vector<std::int64_t>{0, 4, 2, 1})}};
  const auto distance_from_one = [&](RunOptions options) {
    const Numbers update = trained(reference_backend(), options).update;
    options.ranks = {};
    return distance(update, trained(reference_backend(), options).update);
  };
  RunOptions given = brief(ranks);
  given.batch.reset();
  given.tensors.input = &input;
  CHECK(distance_from_one(given) < 1e-4);
  RunOptions epochs = brief(ranks);
  epochs.table = {.rows = 20, .full_batch = true};
  CHECK(distance_from_one(epochs) < 1e-4);

  given.batch = 4;
  CHECK_THAT(refusal([&] { return trained(reference_backend(), given); }),
             ContainsSubstring("holds 4 items for"));
  epochs.table = {.rows = 21};
  CHECK_THAT(refusal([&] { return trained(reference_backend(), epochs); }),
             ContainsSubstring("cannot share 21 rows"));
}

TEST_CASE("buckets are reduced while the backward pass goes on", "[.ranks]") {
  RunOptions options = brief(world());
  options.profile = true;
  const std::vector<ProfileRow> rows = train<float>(reference_backend(), smooth_network(), options).profile;
  std::string order;
  for (const ProfileRow& row : rows) {
    if (row.pass == "backward-weights") order += 'w';
    if (row.pass == "exchange" || row.pass == "update") order += row.op.front();
  }
  // The head's gradients are too few for a bucket of their own. The last is the sgd op.
  CHECK(order == "wwwbwbwwbfs");
}

/// Does something more after each matmul.
class Meddling : public Reference {
 public:
  explicit Meddling(std::function<void(const Matmul&, float*)> after) : after_(std::move(after)) {}

  [[nodiscard]] Kernels kernels(const Op& op) {
    Kernels all = Reference::kernels(op);
    if (op.as<Matmul>() == nullptr) return all;
    all[0].run = [run = all[0].run, after = after_, matmul = *op.as<Matmul>()](const Arguments& arguments) {
      run(arguments);
      after(matmul, arguments.get<float>("c"));
    };
    return all;
  }

 private:
  std::function<void(const Matmul&, float*)> after_;
};

TEST_CASE("every rank gets one result, whose steps are those of the slowest", "[.ranks]") {
  const Ranks ranks = world();
  RunOptions options = brief(ranks);
  options.steps = 1000;
  options.max_seconds = 0.45;
  options.one_rank_baseline = true;
  // A sleep never ends early, so these are bounds that no noise can break.
  Meddling slow([&](const Matmul&, float*) {
    std::this_thread::sleep_for(std::chrono::milliseconds(ranks.rank() == 1 ? 20 : 0));
  });
  const Result result = train<float>(slow, small_mlp(), options);
  const Parallel parallel = result.parallel.value();
  CHECK(result.seconds.min >= 0.1);  // A step has five matmuls.
  CHECK(result.seconds.stopped == StopReason::time_limit);
  CHECK(parallel.straggler == 1);
  CHECK(parallel.ranks.at(1).busy_seconds >= 0.1);
  CHECK(parallel.exposed_seconds.value() <= result.seconds.max.value() - 0.1);
  CHECK(result.items_per_second.value() == Approx(2 * ranks.size() / result.seconds.median));
  CHECK(parallel.efficiency.value() ==
        Approx(2 / result.seconds.median / parallel.one_rank_items_per_second.value()));
  for (const double figure : {result.seconds.median, result.losses.back(), parallel.efficiency.value()})
    CHECK(detail::gather(ranks, figure) == Numbers(detail::to_size(ranks.size()), figure));
  CHECK_THAT(result.id, ContainsSubstring(detail::concat("/ranks=", ranks.size())));
  CHECK(result.libraries.contains("MPI"));
}

TEST_CASE("all ranks stop when one is told to, and skip when one overflows", "[.ranks]") {
  const Ranks ranks = world();
  std::atomic<bool> stop{false};
  RunOptions options = brief(ranks);
  options.steps = 50;
  options.stop = &stop;
  options.on_progress = [&](const Progress& progress) {
    stop = ranks.rank() == 1 && progress.stage == Stage::timing && progress.done == 4;
  };
  CHECK(train<float>(reference_backend(), small_mlp(), options).seconds.samples.size() == 4);

  bool overflows = false;
  Meddling device([&](const Matmul& op, float* c) {
    if (op.transpose_a && std::exchange(overflows, false)) c[0] = std::numeric_limits<float>::infinity();
  });
  options = brief(ranks);
  options.loss_scale = {.enabled = true};
  options.on_progress = [&](const Progress& progress) {
    overflows = ranks.rank() == 1 && progress.stage == Stage::timing && progress.done == 1;
  };
  const Result scaled = train<float>(device, small_mlp(), options);
  CHECK(scaled.skipped_steps == 1);
  CHECK(scaled.seconds.samples.size() == 3);
}

TEST_CASE("what goes wrong on one rank reaches all", "[.ranks]") {
  const Ranks ranks = world();
  const auto on_second = [&](const AnyBackend& device) {
    return ranks.rank() == 1 ? device : reference_backend();
  };
  const Result failed = train<float>(on_second(Careless()), small_mlp(), brief(ranks));
  CHECK(failed.status == Status::failed);
  CHECK_THAT(failed.reason, StartsWith("rank 1: "));
  CHECK_THAT(refusal([&] { return train<float>(on_second(Remote(100)), small_mlp(), brief(ranks)); },
                     ErrorKind::cannot_run),
             StartsWith("rank 1: ") && ContainsSubstring("are free"));
  CHECK_THAT(
      refusal([&] { return train<float>(reference_backend(), small_mlp(), brief(ranks, 1 + ranks.rank())); }),
      ContainsSubstring("give all ranks the same options"));
}

TEST_CASE("an exchange that takes long is exposed", "[.ranks]") {
  /// Its gradients are slow to come back, though its kernels are not.
  struct SlowUploads : PlacedGpu {
    using PlacedGpu::PlacedGpu;
    bool* slow = nullptr;
    void upload(void* target, const void* source, Index bytes) const {
      PlacedGpu::upload(target, source, bytes);
      if (*slow) std::this_thread::sleep_for(std::chrono::milliseconds(30));
    }
  };
  bool slow = false;
  SlowUploads device(world().rank());
  device.slow = &slow;
  RunOptions options = brief(world());
  options.warmup = 1;
  options.on_progress = [&](const Progress& progress) { slow = progress.stage != Stage::preparing; };
  CHECK(train<float>(device, small_mlp(), options).parallel.value().exposed_seconds >= 0.03);
}

TEST_CASE("the roofs of ranks add up, unless they share a GPU", "[.ranks]") {
  const Ranks ranks = world();
  const auto joined = [&](int place) {
    std::optional line = Roofline{.flops_per_second = 100, .fraction = ranks.rank() == 0 ? 1.0 : 0.5};
    detail::join_roofline(line, detail::Topology(ranks, PlacedGpu(place)));
    return line;
  };
  const Roofline line = joined(ranks.rank()).value();
  CHECK(line.flops_per_second == 100 * ranks.size());
  CHECK(line.fraction == 0.5 + (0.5 / ranks.size()));
  CHECK_FALSE(joined(0));
}

TEST_CASE("the energy of each device is counted once", "[.ranks]") {
  const Ranks ranks = world();
  const auto energy_on = [&](const AnyBackend& device) {
    RunOptions options = brief(ranks);
    options.energy = {.sensor = make_sensor([&] { return 100.0 + ranks.rank(); }, {.window_seconds = 0.1})};
    const Result result = train<float>(device, small_mlp(), options);
    CHECK(result.energy.value().joules_per_item.value() ==
          Approx(result.energy->watts * result.seconds.mean.value() / 2 / ranks.size()));
    return result.energy->watts;
  };
  CHECK(energy_on(reference_backend()) == Approx(100));
  CHECK(energy_on(PlacedGpu(ranks.rank())) == Approx(ranks.size() == 2 ? 201 : 406));
}

TEST_CASE("a part of the world is ranks of its own", "[.ranks]") {
  const Ranks all = world();
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, all.rank() % 2, 0, &half);
  const Ranks ranks = mpi_ranks(half);
  MPI_Comm_free(&half);
  CHECK(ranks.size() == all.size() / 2);
  CHECK(train<float>(reference_backend(), small_mlp(), brief(ranks, 1 + (all.rank() % 2))).status ==
        Status::ok);
  CHECK_THAT(refusal([] { return mpi_ranks(MPI_COMM_NULL); }), ContainsSubstring("MPI_COMM_NULL"));
}

}  // namespace flopwatch::test::data_parallel_test
