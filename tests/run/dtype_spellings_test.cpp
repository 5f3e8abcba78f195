// The usual spellings of a type are read wherever a type is, and only our names are written.

#include <string>
#include <utility>

#include "flopwatch/bench/precision.hpp"
#include "flopwatch/ops/parse.hpp"
#include "io/workloads.hpp"

namespace flopwatch::test::dtype_spellings_test {

TEST_CASE("a type's usual spellings are read in a flag, an op's text and a table") {
  for (const auto& [spelling, ours] : {std::pair<std::string, std::string>{"fp16", "f16"},
                                       {"FP16", "f16"},
                                       {"half", "f16"},
                                       {"torch.float16", "f16"},
                                       {"BF16", "bf16"},
                                       {"bfloat16", "bf16"},
                                       {"float", "f32"},
                                       {"np.float32", "f32"},
                                       {"fp32", "f32"},
                                       {"Double", "f64"},
                                       {"float64", "f64"}}) {
    INFO(spelling);
    CHECK(name_of(detail::parse_precision(spelling).dtype) == ours);
    CHECK(parse_op("matmul 2x3x4 dtype=" + spelling).text() == "matmul 2x3x4 dtype=" + ours);
    CHECK(workloads::read("m,n,k,dtype\n2,3,4," + spelling).entries().at(0).name ==
          "matmul 2x3x4 dtype=" + ours);
  }
  CHECK(detail::parse_precision("TF32").math == Math::tf32);
  CHECK(detail::parse_enum<DType>("int64") == DType::i64);
}

TEST_CASE("another type is refused as it was written") {
  CHECK(refusal([] { return detail::parse_precision("FP8"); }) ==
        "'FP8' is not one of f32, f64, tf32, f16, bf16");
  CHECK_THAT(refusal([] { return detail::parse_precision("int32"); }), StartsWith("'int32' is not one of"));
}

}  // namespace flopwatch::test::dtype_spellings_test
