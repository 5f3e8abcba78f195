#include <array>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "flopwatch/ops.hpp"
#include "support/catch.hpp"
#include "support/random_ops.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::notation {

Conv conv(const std::string& problem) { return *parse_op("conv " + problem).as<Conv>(); }

/// The rows past the input that the last window reaches, which is benchdnn's trailing padding.
Index overhang(const Conv& op) {
  return ((op.output().height - 1) * op.stride.height) + ((op.kernel.height - 1) * op.dilation.height) + 1 -
         op.input.height - op.padding.top;
}

TEST_CASE("benchdnn's notation means what it means to benchdnn") {
  const Conv stem = conv("ic3ih224oc64kh7sh2ph3");
  CHECK(stem.batch == 2);
  CHECK(stem.output() == Size2{112});
  CHECK(stem.padding.top == 3);
  CHECK(overhang(stem) == 2);

  CHECK(conv("ic3ih224oc64oh112kh7sh2").padding == Padding{2, 2, 3, 3});

  const Conv shortcut = conv("ic64ih56oc128kh1sh2");
  CHECK(shortcut.output() == Size2{28});
  CHECK(shortcut.padding.top == 0);
  CHECK(overhang(shortcut) == -1);

  CHECK(conv("ic3ih8iw8oc4kh3kw3sh2").output() == Size2{3, 6});
  CHECK_THAT(refusal([] { conv("ic3ih8iw16oc4kh3"); }), ContainsSubstring("kw is missing"));
}

TEST_CASE("benchdnn's dilation, one dimension, separators and names are understood") {
  CHECK(conv("ic1ih9oc1kh3dh0").dilation == Size2{1});
  CHECK(conv("ic1ih9oc1kh3dh1").output() == Size2{5});
  CHECK(conv("ic1iw9oc1kw3").input == Size2{1, 9});
  CHECK(conv("ic1ih9oc1oh3kh3ph0").padding.bottom == -4);
  CHECK(conv("kh3_oc8_g2_ih9ic4mb5_n\"res:conv1*3\"").text() == "conv g2mb5ic4ih9oc8kh3 dtype=f32");
}

TEST_CASE("an op's text leaves out defaults") {
  CHECK(Op(Matmul{.m = 2, .n = 3, .k = 4}).text() == "matmul 2x3x4 dtype=f32");
  CHECK(parse_op(" matmul\t2X3x4 activation=relu bias accumulate=false\n").text() ==
        "matmul 2x3x4 bias activation=relu dtype=f32");
  CHECK(parse_op("pool channels=8 input=7 kernel=3x2 padding=1").text() ==
        "pool channels=8 input=7x7 kernel=3x2 padding=1 dtype=f32");
}

/// Leaves out the trailing padding, which may differ wherever no window reaches it.
bool same_geometry(const Conv& left, const Conv& right) {
  return left.stride == right.stride && left.dilation == right.dilation && left.groups == right.groups &&
         left.padding.top == right.padding.top && left.padding.left == right.padding.left;
}

void check_round_trip(const Op& op) {
  INFO(op.text());
  const Op back = parse_op(op.text(), DType::f16);
  REQUIRE(back.text() == op.text());
  REQUIRE(back.flops() == op.flops());
  REQUIRE(back.bytes() == op.bytes());
  REQUIRE(back.operands().size() == op.operands().size());
  for (std::size_t i = 0; i < op.operands().size(); ++i) {
    const Operand& left = op.operands()[i];
    const Operand& right = back.operands()[i];
    REQUIRE((left.shape == right.shape && left.pitch == right.pitch && left.dtype == right.dtype &&
             left.access == right.access && left.constant == right.constant));
  }
  if (op.as<Conv>() != nullptr) REQUIRE(same_geometry(*op.as<Conv>(), *back.as<Conv>()));
  if (op.as<Adam>() != nullptr) REQUIRE(op.as<Adam>()->beta1 == back.as<Adam>()->beta1);
}

TEST_CASE("every op is read back from its text") {
  RandomOps random(1);
  std::set<std::string_view> kinds;
  for (int round = 0; round < 200; ++round) {
    for (const Op& op : random.one_of_each(static_cast<DType>(round % 4))) {
      kinds.insert(op.kind());
      check_round_trip(op);
    }
  }
  CHECK(kinds.size() == detail::parsers_of<detail::BuiltInOps>().size());
}

TEST_CASE("a convolution whose windows all lie in the padding is read back") {
  check_round_trip(
      Op(Conv{.in_channels = 1, .out_channels = 1, .input = {1}, .stride = {10}, .padding = {5, 5, 0, 0}}));
}

/// Swaps one run of digits, or one character, for something awkward.
std::string mutate(std::string text, detail::Random& random) {
  constexpr std::array junk{"",
                            "0",
                            "-1",
                            "2147483647",
                            "2147483646",
                            "-2147483648",
                            "4294967296",
                            "9223372036854775807",
                            "-9223372036854775808",
                            "x",
                            "=",
                            ",",
                            " ",
                            "-",
                            "_",
                            "n",
                            "oh",
                            "ow2147483647",
                            "dh2147483647",
                            "1e999",
                            "nan",
                            "\xff"};
  const auto draw = [&](std::size_t count) { return static_cast<std::size_t>(random.bits() % count); };
  std::size_t start = draw(text.size());
  std::size_t length = draw(2);
  if (const std::size_t digit = text.find_first_of("0123456789", start); draw(4) > 0 && digit < text.size()) {
    start = digit;
    length = text.find_first_not_of("0123456789", digit) - digit;
  }
  return text.replace(start, length, junk[draw(junk.size())]);
}

TEST_CASE("junk text gives a sound op or a refusal") {
  RandomOps ops(2);
  detail::Random random(2);
  int accepted = 0;
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    for (const Op& op : ops.one_of_each()) {
      std::string text = op.text();
      for (Index edits = random.between(1, 4); edits > 0; --edits) text = mutate(text, random);
      INFO(text);
      try {
        const Op parsed = parse_op(text);
        REQUIRE((parsed.bytes() > 0 && parsed.flops().value_or(1) > 0));
        ++accepted;
      } catch (const Error& error) {
        REQUIRE(error.kind() == ErrorKind::bad_input);
        ++refused;
      }
    }
  }
  CHECK(accepted > 100);
  CHECK(refused > 100);
}

TEST_CASE("extreme members of a convolution are refused, and still print") {
  for (const Index extreme : {detail::largest_index, -detail::largest_index - 1}) {
    for (std::size_t i = 0; i < 9; ++i) {
      Conv op = conv("ic4ih8oc4kh3");
      *std::array{&op.batch,         &op.in_channels,    &op.groups,      &op.input.height, &op.kernel.width,
                  &op.stride.height, &op.dilation.width, &op.padding.top, &op.padding.right}[i] = extreme;
      CHECK_THAT(refusal([&] { return Op(op); }), StartsWith("conv "));
    }
  }
}

}  // namespace flopwatch::test::notation
