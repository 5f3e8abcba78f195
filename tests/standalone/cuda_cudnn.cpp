// Real cuDNN plans for GPUs that are only described. None of it needs a GPU.

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "flopwatch/backends/cuda/cudnn.hpp"
#include "flopwatch/bench/train/describe.hpp"
#include "flopwatch/ops/parse.hpp"
#include "flopwatch/zoo/catalog.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::cuda_cudnn {

using namespace detail::cuda;

#if CUDNN_VERSION >= 90800

struct Card {
  int version;
  int processors;
  int shared_kib;
  int threads;
};

/// An RTX 3090, an RTX 4090, an H100 and an RTX 5090.
constexpr std::array<Card, 4> cards{
    {{860, 82, 100, 1536}, {890, 128, 100, 1536}, {900, 132, 228, 2048}, {1200, 170, 100, 1536}}};

CudnnDevice described(const Card& card) {
  const std::string json = detail::concat(
      R"({"deviceVer":)", card.version, R"(,"multiProcessorCount":)", card.processors,
      R"(,"maxThreadsPerSM":)", card.threads, R"(,"maxSharedMemoryPerBlockOptin":)",
      (card.shared_kib - 1) * 1024,
      R"(,"warpSize":32,"maxSharedMemoryPerBlock":49152,"reservedSharedMemoryPerBlock":1024,"maxRegistersPerSM":65536,
      "maxCtasPerSM":16,"maxThreadsPerBlock":1024,"regsPerBlock":65536,"totalGlobalMem":24000000000,
      "smClockRateKHz":1900000,"l2CacheSize":33554432,"maxBlockSize":[1024,1024,64],"memClockRateKHz":2600000,
      "maxGridSize":[2147483647,65535,65535],"supportCoopLaunch":1,"pciDeviceId":0,"isTccDriver":0,"cudaDeviceId":0,
      "driverVer":13000,"deviceName":"described"})");
  return {.properties = CudnnDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR)
                            .set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, std::ssize(json),
                                 json.data())
                            .finalize()};
}

Conv conv(const std::string& text) { return *parse_op("conv " + text).as<Conv>(); }

/// Returns the distinct convolutions of the built-in networks' training steps, in each of their passes.
std::set<std::string> built_in_convolutions() {
  std::set<std::string> texts;
  for (const std::string_view name : models::names()) {
    for (const ProfileRow& row : describe(models::by_name(name), Mode::training, DType::f32, {32}).profile) {
      const Op op = parse_op(row.op);
      if (op.as<Conv>() == nullptr) continue;
      Conv bare = *op.as<Conv>();
      bare.epilogue = {};
      texts.insert(bare.text());
    }
  }
  return texts;
}

/// Engines that compile are left out, since only a GPU can load what they make.
bool has_plan(const CudnnDevice& device, const Conv& op) {
  const CudnnGraph graph = cudnn_graph(uncropped(op), op.epilogue);
  const auto is_planned = [&](const CudnnEngine& engine) {
    if (engine.compiles || !accepted_algorithm(engine, op)) return false;
    const std::optional<CudnnPlan> plan = CudnnPlan::make(device, graph, engine);
    return plan && plan->workspace_bytes() <= detail::gpu::most_workspace_bytes(op);
  };
  return std::ranges::any_of(cudnn_engines(device, graph, CUDNN_HEUR_MODE_A), is_planned) ||
         std::ranges::any_of(cudnn_engines(device, graph, CUDNN_HEUR_MODE_FALLBACK), is_planned);
}

TEST_CASE("every convolution of the built-in networks has a plan, in each pass and type, on each card") {
  const std::set<std::string> texts = built_in_convolutions();
  CHECK(texts.size() > 300);
  for (const Card& card : cards) {
    const CudnnDevice device = described(card);
    for (const std::string& text : texts) {
      Conv op = *parse_op(text).as<Conv>();
      for (const int type : {0, 1, 2, 3}) {
        op.dtype = std::array{DType::f32, DType::f32, DType::f16, DType::bf16}.at(detail::to_size(type));
        op.math = type == 1 ? Math::tf32 : Math::ieee;
        INFO(op.text() << " on " << card.version);
        CHECK(has_plan(device, op));
      }
    }
  }
}

TEST_CASE("unequal padding and a fused bias, residual and ReLU have plans") {
  for (const Card& card : cards) {
    CAPTURE(card.version);
    for (const char* const form :
         {"pass=forward", "pass=backward-data", "pass=backward-weights", "bias residual activation=relu"})
      CHECK(has_plan(described(card), conv(detail::concat("mb8ic32ih10oc32oh5kh3sh2ph0 dtype=f16 ", form))));
  }
}

/// Returns how many engines have the note: of all, and of those that are accepted.
std::array<std::ptrdiff_t, 2> with_note(const Conv& op, cudnnBackendNumericalNote_t note) {
  std::vector<CudnnEngine> engines =
      cudnn_engines(described(cards[2]), cudnn_graph(op, {}), CUDNN_HEUR_MODE_A);
  std::erase_if(engines, [&](const CudnnEngine& engine) { return !engine.has(note); });
  return {std::ssize(engines), std::ranges::count_if(engines, [&](const CudnnEngine& engine) {
            return accepted_algorithm(engine, op).has_value();
          })};
}

TEST_CASE("f32 uses tensor cores only when TF32 is asked for, and no sum has reduced precision") {
  const auto strict = with_note(conv("mb32ic64ih56oc64kh3ph1"), CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  CHECK((strict[0] > 0 && strict[1] == 0));
  CHECK(with_note(conv("mb32ic64ih56oc64kh3ph1 math=tf32"), CUDNN_NUMERICAL_NOTE_TENSOR_CORE)[1] > 0);
  // On an H100, the first choice for this op gave 6 in place of -1 on integers.
  const auto stem = with_note(conv("mb256ic3ih224oc64kh7sh2ph3 pass=backward-weights dtype=f16"),
                              CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
  CHECK((stem[0] > 0 && stem[1] == 0));
}

TEST_CASE("a plan says what it fuses, and bare products are offered beside it") {
  const auto products = cudnn_products(described(cards[2]),
                                       conv("mb8ic64ih14oc64kh3ph1 bias residual activation=gelu dtype=f16"));
  REQUIRE(products.size() > 2);
  CHECK((products.front().bias && products.front().adding == detail::gpu::Adding::anywhere &&
         !products.front().activation));
  CHECK((!products.back().bias && products.back().adding == detail::gpu::Adding::never));
}

TEST_CASE("cuDNN accepts graphs with gelu-tanh and its derivative, and bare products are offered too") {
  for (const char* const text :
       {"mb8ic64ih14oc64kh3ph1 bias activation=gelu-tanh dtype=f16",
        "mb8ic64ih14oc64kh3ph1 pass=backward-data derivative=gelu-tanh dtype=bf16"}) {
    INFO(text);
    const Conv op = conv(text);
    // Their engines compile at run time, so none is listed without a driver.
    const CudnnGraph graph = cudnn_graph(op, op.epilogue);
    CudnnDescriptor operations(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
    CHECK(operations.refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, graph.operations()).try_to_finalize());
    const auto products = cudnn_products(described(cards[2]), op);
    REQUIRE(!products.empty());
    CHECK((!products.back().activation && !products.back().derivative));
  }
}

#endif

TEST_CASE("cuDNN is left no epilogue that it would get wrong, and no image to crop") {
  CHECK(cudnn_epilogue({true, true, Activation::gelu, Activation::relu}, DType::f16) == Epilogue{true, true});
  CHECK(cudnn_epilogue({false, true, Activation::none, Activation::relu6}, DType::f16) ==
        Epilogue{false, true});
  CHECK(cudnn_epilogue({.derivative = Activation::relu}, DType::f32) ==
        Epilogue{.derivative = Activation::relu});
  for (const Epilogue& gelu : {Epilogue{.bias = true, .activation = Activation::gelu_tanh},
                               Epilogue{.bias = true, .derivative = Activation::gelu_tanh}}) {
    CHECK(cudnn_epilogue(gelu, DType::bf16) == gelu);
    CHECK(cudnn_epilogue(gelu, DType::f32) == Epilogue{.bias = true});
  }
  CHECK(uncropped(conv("ic8ih10oc8oh4kh3sh2ph0")).padding == Padding{});
  CHECK_THAT(refusal([] { return uncropped(conv("ic8ih9oc8oh3kh3ph1")); }, ErrorKind::cannot_run),
             ContainsSubstring("crop"));
}

}  // namespace flopwatch::test::cuda_cudnn
