#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "flopwatch/ops.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::validation {

/// Each text, and a part of the message that refuses it.
void check_refusals(std::initializer_list<std::pair<const char*, const char*>> cases) {
  for (const auto& entry : cases) {
    INFO(entry.first);
    CHECK_THAT(refusal([&] { parse_op(entry.first); }), ContainsSubstring(entry.second));
  }
}

TEST_CASE("an op refuses a size of zero or less, and names it") {
  check_refusals({{"matmul 0x2x3", "m is 0; it must be at least 1"},
                  {"matmul 1x-2x3", "n is -2"},
                  {"matmul 1x2x0", "k is 0"},
                  {"matmul 1x2x3 batch=0", "batch is 0"},
                  {"conv mb0ic3ih8oc4kh3", "the batch is 0"},
                  {"conv ic0ih8oc4kh3", "input channels is 0"},
                  {"conv ic3ih8oc-4kh3", "output channels is -4"},
                  {"conv g0ic3ih8oc4kh3", "groups is 0"},
                  {"conv ic3ih0oc4kh3", "ih is 0"},
                  {"conv ic3ih8oc4kh3sh0", "sh is 0"},
                  {"conv ic3ih8oc4kh3ph-1", "ph is -1"},
                  {"conv ic3ih8oc4kh3dh-1", "dh is -1"},
                  {"pool channels=2 input=4 stride=1x0", "the stride width is 0"},
                  {"batch-norm rows=4", "channels is 0"},
                  {"batch-norm-backward channels=4 rows=-1", "rows is -1"},
                  {"fold-batch-norm channels=4", "width is 0"},
                  {"softmax-cross-entropy rows=2", "classes is 0"},
                  {"add count=-5", "count is -5"}});
}

TEST_CASE("no op is valid without its sizes") {
  detail::BuiltInOps::for_each([]<class D>(const D& description) {
    STATIC_REQUIRE(std::is_same_v<typename D::BuiltIn, D>);
    CHECK_THAT(refusal([&] { return Op(description); }), StartsWith(std::string(D::kind)));
  });
}

TEST_CASE("an op refuses sizes whose counts overflow") {
  check_refusals({{"matmul 99999999999999999999x1x1", "overflows"},
                  {"matmul 4294967296x4294967296x1", "overflow"},
                  {"matmul 2097152x2097152x2097152", "overflow"},
                  {"matmul 3x3x3 lda=9223372036854775807", "overflow"},
                  {"conv mb2147483647ic2147483647ih2147483647oc1kh1", "overflow"},
                  {"conv ic1ih2147483648oc1kh1", "must be from 1 to 2147483647"},
                  {"pool channels=9223372036854775807 input=2", "overflow"},
                  {"activate count=2305843009213693952", "overflow"},
                  {"adam count=576460752303423488", "overflow"}});
}

TEST_CASE("a window must fit its input") {
  check_refusals({{"conv ic3ih2oc4kh3", "the 3x3 kernel is larger than the padded 2x2 input"},
                  {"conv ic3ih8iw2oc4kh3kw5pw1", "the 3x5 kernel is larger than the padded 8x4 input"},
                  {"conv ic3ih4oc4kh3dh1", "dilated to 5x5"},
                  {"pool channels=1 input=2 kernel=3", "larger than the padded 2x2 input"},
                  {"pool channels=1 input=8 kernel=2 padding=2", "smaller than the 2x2 kernel"},
                  {"pool channels=1 input=8 kernel=2 padding=0,0,-1,0", "at least 0"}});
  CHECK(parse_op("conv ic3ih1oc4kh3ph1").as<Conv>()->output() == Size2{1});
  const Conv cropped_away{.in_channels = 1, .out_channels = 1, .input = {4}, .padding = {9, 0, -4, 0}};
  CHECK_THAT(refusal([&] { return Op(cropped_away); }), ContainsSubstring("the bottom padding is -4"));
}

TEST_CASE("an op refuses options that contradict each other") {
  check_refusals({{"conv g2ic3ih8oc4kh3", "2 groups must divide both the 3 input channels and the 4 output"},
                  {"conv g2ic4ih8oc3kh3", "2 groups must divide"},
                  {"conv ic3ih8oc4kh3 pass=backward-weights bias", "takes no epilogue"},
                  {"matmul 2x3x4 lda=3", "lda is 3, but a stored row has 4 elements"},
                  {"matmul 5x3x4 transpose_a lda=4", "a stored row has 5"},
                  {"matmul 2x3x4 transpose_b ldb=3", "ldb is 3, but a stored row has 4"},
                  {"matmul 2x3x4 ldc=-1", "ldc is -1"},
                  {"matmul 2x3x4 dtype=i32", "not a floating-point type"},
                  {"matmul 2x3x4 dtype=f16 math=tf32", "needs f32"},
                  {"batch-norm rows=1 channels=4 training", "at least 2 values per channel"},
                  {"batch-norm rows=2 channels=4 epsilon=0", "epsilon is 0"},
                  {"sgd count=1 momentum=nan", "momentum is"},
                  {"adam count=1 beta2=1", "beta2 is 1"}});
}

TEST_CASE("text that is no op is refused with the way out") {
  check_refusals({{"", "the ops are matmul, conv"},
                  {"gemm 1x2x3", "there is no op"},
                  {"matmul", "the sizes are missing"},
                  {"matmul 2x3", "is not MxNxK"},
                  {"matmul 2x3x4.5", "not a whole number"},
                  {"matmul 2x3x4 colour=red", "the fields are batch"},
                  {"matmul 2x3x4 batch", "batch needs a value"},
                  {"matmul 2x3x4 bias=1", "not true or false"},
                  {"matmul 2x3x4 activation=swish", "not one of none, relu"},
                  {"pool channels=1 input=2x2x2", "is not a size"},
                  {"pool channels=1 input=2 padding=0,0", "is not a padding"},
                  {"conv ic3id8ih8oc4kd3kh3", "only 2-D"},
                  {"conv ic3ic3ih8oc4kh3", "ic is given twice"},
                  {"conv ic3ih8oc4kh", "kh needs a number"},
                  {"conv ic3ih8oc4kh3zz1", "is not a key"}});
}

struct Rows {
  Shape shape{};
  Index pitch = 0;
  std::optional<DType> dtype{};

  static constexpr std::string_view kind = "rows";
  [[nodiscard]] Operands operands() const { return {{.name = "x", .shape = shape, .pitch = pitch}}; }
  [[nodiscard]] std::string text() const { return detail::concat("rows ", pitch); }
};

TEST_CASE("a user's op is held to sound operands") {
  CHECK(Op(Rows{{2, 3}, 5}).bytes() == 24);
  CHECK_THAT(refusal([] { return Op(Rows{{2, 0}}); }), ContainsSubstring("an extent is 0"));
  CHECK_THAT(refusal([] { return Op(Rows{{2, 3}, 2}); }), ContainsSubstring("the pitch of x"));
  CHECK_THAT(refusal([] { return Op(Rows{{}, 2}); }), ContainsSubstring("the pitch of x"));
}

}  // namespace flopwatch::test::validation
