#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/ops.hpp"
#include "support/backends.hpp"
#include "support/candidates.hpp"
#include "support/random_ops.hpp"

namespace flopwatch::test::candidates {

/// Three threads cut work unevenly, whatever the machine has.
std::vector<AnyBackend> devices() {
  std::vector<AnyBackend> all = backends();
  if (hardware_only()) return all;
  std::erase_if(all, [](const AnyBackend& device) { return device.info().backend == "onednn"; });
#if FLOPWATCH_HAVE_ONEDNN
  for (const int threads : {1, 2, 3}) {
    try {
      all.push_back(onednn_backend(threads));
    } catch (const Error& error) {
      REQUIRE((threads > 1 && error.kind() == ErrorKind::cannot_run));  // A sequential build.
    }
  }
#endif
  return all;
}

void check_everywhere(std::initializer_list<const char*> texts) {
  for (const AnyBackend& device : devices()) {
    if (device.info().backend == "remote") continue;  // Its arithmetic is the reference's.
    for (const char* const text : texts) check_candidates(device, parse_op(text));
  }
}

TEST_CASE("every candidate is right on random forms of every op") {
  RandomOps random(1);
  for (const AnyBackend& device : devices()) {
    for (std::uint64_t round = 0; round < 25; ++round) {
      for (const Op& op : random.one_of_each()) check_candidates(device, op, round);
    }
  }
}

TEST_CASE("every candidate is right in each other type that its backend takes") {
  RandomOps random(2);
  for (const DType dtype : {DType::f64, DType::f16, DType::bf16}) {
    for (std::uint64_t round = 0; round < 3; ++round) {
      for (const Op& op : random.one_of_each(dtype)) {
        CHECK(reference_backend().supports(op));
        for (const AnyBackend& device : backends()) {
          if (device.supports(op)) check_candidates(device, op, round);
        }
      }
    }
  }
  for (const char* const text : {"matmul 5x7x300 dtype=f16 c_dtype=f32 bias ldc=9",
                                 "matmul 5x7x9 b_dtype=bf16", "matmul 5x7x9 dtype=f64 c_dtype=f16 accumulate",
                                 "conv ic3ih6oc4kh3 pass=backward-weights dtype=bf16 weights_dtype=f32"}) {
    check_candidates(reference_backend(), parse_op(text));
  }
}

TEST_CASE("every candidate is right with each activation") {
  for (const AnyBackend& device : backends()) {
    for (const auto name : detail::EnumNames<Activation>::names) {
      for (const char* const start :
           {"matmul 7x35x9 bias residual activation=", "matmul 7x35x9 transpose_a accumulate derivative=",
            "conv ic3ih5oc17kh3ph1 bias activation=",
            "conv ic17ih5oc3kh3 pass=backward-data residual derivative=",
            "batch-norm rows=9 channels=11 training residual activation=", "activate count=1031 activation=",
            "activate-backward count=1031 activation=", "add count=1031 activation="}) {
        check_candidates(device, parse_op(detail::concat(start, name)));
      }
    }
  }
}

TEST_CASE("every matmul is right across the edges of its blocks") {
  check_everywhere(
      {"matmul 1x1x1", "matmul 7x19x513 bias residual activation=relu",
       "matmul 13x33x1030 accumulate transpose_b activation=gelu",
       "matmul 1x70x1100 constant_b derivative=relu", "matmul 401x17x5 lda=8 ldc=18",
       "matmul 790x3x2 residual", "matmul 8x310x520 bias ldb=311",
       "matmul 2x2100x17 transpose_b bias activation=tanh", "matmul 150x17x9 batch=3 broadcast_b ldc=20",
       "matmul 5x6x7 batch=6 broadcast_a", "matmul 5x6x7 batch=2 broadcast_a broadcast_b",
       "matmul 1031x17x9 transpose_a", "matmul 7x401x270 transpose_a transpose_b residual",
       "matmul 9x18x2000 transpose_a accumulate ldc=21", "matmul 3x2x700 batch=5 transpose_a bias residual",
       "matmul 1x1x3 transpose_a", "matmul 11x111x6 bias residual derivative=relu",
       "matmul 5x128x7 transpose_b", "matmul 10x113x5 transpose_a"});
}

TEST_CASE("every convolution is right across the edges of its blocks and its input") {
  for (const AnyBackend& device : devices()) {
    if (device.info().backend == "remote") continue;
    for (const char* const problem : {"mb1ic3ih23oc17kh7sh2ph3",
                                      "mb2ic5ih15oc7kh5ph2",
                                      "mb1ic520ih3oc5kh2ph1",
                                      "mb1ic1030ih2oc3kh1",
                                      "mb1ic4ih3oc530kh2",
                                      "mb1ic2ih2oc1031kh1",
                                      "mb1ic70ih4oc18kh3ph1",
                                      "mb2ic16ih8oc32kh1sh2",
                                      "mb1ic8ih4oc8kh2ph5",
                                      "mb1ic8ih9oc16oh3kh3ph1",
                                      "mb1ic16ih10oc8oh5kh3sh2ph0",
                                      "mb1ic8ih11oc8kh3sh2ph2dh2",
                                      "g24mb2ic24ih9oc24kh3sh2ph1",
                                      "g8mb1ic8ih7oc16kh3ph1",
                                      "g3mb1ic24ih6oc48kh3ph1",
                                      "g35mb1ic35ih15oc35kh3ph1",
                                      "g19mb2ic19ih3iw33oc19kh3kw3ph1pw1",
                                      "mb2ic8ih25oc100kh1",
                                      "g17mb1ic17ih8oc17kh5sh3ph6",
                                      "mb3ic5iw300oc6kw4sw3pw1"}) {
      for (const char* const pass :
           {" bias residual activation=relu", " pass=backward-data residual derivative=relu",
            " pass=backward-weights"}) {
        check_candidates(device, parse_op(detail::concat("conv ", problem, pass)));
      }
    }
  }
}

TEST_CASE("Winograd's kernels are right across the edges of their tiles and blocks") {
  for (const AnyBackend& device : devices()) {
    if (device.info().backend != "onednn" || !detail::has_avx2_fma()) continue;
    for (const char* const problem :
         {"mb3ic8ih14oc72kh3ph1", "mb2ic136ih19iw22oc8kh3kw3ph0pw0", "mb49ic8ih1oc16kh3ph1",
          "mb2ic16ih11oc24kh5ph2", "mb1ic8ih37iw38oc8kh5kw5ph0pw3", "mb257ic8ih4oc8kh3ph1",
          "mb1ic8ih26oc8oh28kh3ph4", "mb2ic8ih21oc8oh17kh3ph0"}) {
      for (const char* const pass :
           {" bias residual activation=relu", " activation=gelu dtype=bf16",
            " pass=backward-data residual derivative=relu", " pass=backward-weights"}) {
        const Op op = parse_op(detail::concat("conv ", problem, pass));
        CHECK(std::ranges::count(device.kernels(op), Algorithm::winograd, &Kernel::algorithm) > 0);
        check_candidates(device, op);
      }
    }
  }
}

TEST_CASE("no candidate is offered for the weight gradients that oneDNN gets wrong") {
  check_everywhere({"conv mb2ic3ih14oc25kh1sh2 pass=backward-weights",
                    "conv mb3ic1ih13iw10oc3kh1kw1sw5 pass=backward-weights"});
  const Conv cropped{.batch = 3,
                     .in_channels = 8,
                     .out_channels = 16,
                     .input = {7},
                     .kernel = {3},
                     .stride = {5},
                     .padding = {2, 2, -2, -2},
                     .pass = ConvPass::backward_weights};
  for (const AnyBackend& device : devices()) check_candidates(device, Op(cropped));
}

TEST_CASE("every other kernel is right at sizes that threads share") {
  check_everywhere(
      {"pool batch=2 channels=67 input=15 kernel=3 stride=2 padding=1",
       "pool batch=2 channels=130 input=11 kernel=3 stride=2 padding=0,0,1,1 backward",
       "pool batch=3 channels=130 input=7 kernel=7 mode=average",
       "pool batch=3 channels=70 input=11 kernel=2 stride=4 padding=1 mode=average-inside backward",
       "batch-norm rows=1003 channels=27 training residual activation=relu",
       "batch-norm rows=23 channels=1100",
       "batch-norm-backward rows=1003 channels=27",
       "fold-batch-norm channels=67 width=400 bias",
       "bias-gradient rows=27001 channels=1",
       "activate count=27001 activation=silu",
       "activate-backward count=27001 activation=relu",
       "add count=27001",
       "softmax-cross-entropy rows=27 classes=1000",
       "mean-absolute-error count=27001",
       "sgd count=27001",
       "sgd count=27001 momentum=0.9 weight_decay=0.01",
       "adam count=27001",
       "adam count=27001 beta1=0 beta2=0",
       "accumulate count=27001 weight=0.5",
       "concat rows=301 widths=8,24,32",
       "transpose batch=3 rows=35 columns=5 width=32",
       "dropout batch=3 width=9001 residual",
       "layer-norm rows=30 channels=600",
       "layer-norm-backward rows=30 channels=600",
       "layer-norm-backward rows=301 channels=70 parameters",
       "softmax batch=2 rows=7 width=1300 masked",
       "softmax rows=14 width=1300 backward",
       "embedding tokens=150 vocabulary=2 width=130 backward",
       "embedding tokens=70 vocabulary=90 width=300 backward"});
}

TEST_CASE("16-bit kernels are right across the edges of their buffers") {
  for (const AnyBackend& device : backends()) {
    for (const char* const text :
         {"batch-norm rows=5 channels=4100 training residual activation=relu6 dtype=f16",
          "batch-norm-backward rows=5 channels=4100 dtype=bf16",
          "batch-norm-backward rows=700 channels=27 dtype=f16",
          "matmul 40x33x70 dtype=bf16 b_dtype=f32 transpose_b bias residual derivative=gelu",
          "matmul 40x33x70 dtype=bf16 c_dtype=f32 transpose_a",
          "matmul 9x1030x7 dtype=f16 ldc=1033 constant_b bias",
          "conv ic16ih9oc32kh3ph1 dtype=bf16 weights_dtype=f32 bias activation=relu",
          "conv ic16ih9oc32kh3sh2 dtype=bf16 weights_dtype=f32 pass=backward-data residual derivative=relu",
          "conv ic16ih9oc32kh3 dtype=bf16 weights_dtype=f32 pass=backward-weights"}) {
      if (device.info().backend != "remote") check_candidates(device, parse_op(text));
    }
  }
}

TEST_CASE("passes over rows are right where a band is ragged, or a row is cut") {
  for (const AnyBackend& device : devices()) {
    if (device.info().backend != "onednn") continue;
    for (const auto& [rows, width] :
         {std::pair{131, 24}, {67, 31}, {37, 33}, {9, 513}, {6, 1025}, {3, 9000}}) {
      for (const char* const dtype : {" dtype=f32", " dtype=f16", " dtype=bf16"}) {
        for (const char* const start :
             {"batch-norm training residual activation=relu6", "batch-norm-backward activation=relu",
              "bias-gradient", "layer-norm", "layer-norm-backward", "layer-norm-backward parameters"})
          check_candidates(device,
                           parse_op(detail::concat(start, " rows=", rows, " channels=", width, dtype)));
        for (const char* const start :
             {"softmax batch=3 masked rows=", "softmax backward rows=", "dropout residual batch="})
          check_candidates(device, parse_op(detail::concat(start, rows, " width=", width, dtype)));
      }
    }
  }
}

TEST_CASE("Winograd's kernels are right on 16-bit images") {
  for (const AnyBackend& device : devices()) {
    if (device.info().backend != "onednn") continue;
    for (const char* const problem : {"conv mb2ic16ih19oc24kh3ph1", "conv mb1ic8ih15oc144kh5ph7"}) {
      for (const char* const form :
           {" dtype=bf16 bias residual activation=relu", " dtype=f16 weights_dtype=f32",
            " dtype=bf16 pass=backward-data residual derivative=relu", " dtype=f16 pass=backward-weights",
            " dtype=bf16 weights_dtype=f32 pass=backward-weights"})
        check_candidates(device, parse_op(detail::concat(problem, form)));
    }
  }
}

TEST_CASE("a gradient that nearly cancels is no reason to fail a loss") {
  for (const AnyBackend& device : backends()) {
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
      check_candidates(device, Op(SoftmaxCrossEntropy{.rows = 1, .classes = 2}), seed);
    }
  }
}

}  // namespace flopwatch::test::candidates
