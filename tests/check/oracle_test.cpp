// The oracle in small parts, against the reference on whole operands.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "flopwatch/verify.hpp"
#include "support/catch.hpp"
#include "support/random_ops.hpp"

namespace flopwatch::test::oracle_test {

/// Test data for an op, which counts what the oracle reads of it.
struct CountedData {
  CountedData(const Op& op, detail::Fill fill) : storages(detail::described_storages(op)) {
    for (std::size_t i = 0; i < storages.size(); ++i)
      operands.emplace_back(op, i, storages[i], detail::DataChoice{fill}, 0);
  }

  [[nodiscard]] detail::OracleInputs inputs() {
    return {storages, [this](std::size_t position, std::span<const Index> offsets) {
              read += std::ssize(offsets);
              largest_read = std::max<Index>(largest_read, std::ssize(offsets));
              return operands[position].at(offsets);
            }};
  }

  detail::Storages storages;
  std::vector<detail::TestData> operands;
  Index read = 0;
  Index largest_read = 0;
};

/// How many output elements the oracle leaves out, or gives another value than the reference on the whole op.
Index differences(const Op& op, Index most_elements) {
  CountedData data(op, detail::Fill::dense);
  const detail::Slice all(op, Index{1} << 40, 1);
  detail::OperandValues whole;
  Index missing = 0;
  for (std::size_t i = 0; i < op.operands().size(); ++i) {
    whole.push_back(data.inputs().values(all, i, detail::whole_box(op.operands()[i].shape)));
    if (op.operands()[i].access != Access::read) missing += std::ssize(whole.back());
  }
  detail::evaluate(op, whole);
  std::vector<std::vector<bool>> seen;
  for (const std::vector<double>& values : whole) seen.emplace_back(values.size());
  Index wrong = 0;
  detail::Oracle(data.inputs(), detail::Fill::dense, {}, most_elements)
      .expect(all, [&](const detail::Expected& some) {
        for (std::size_t i = 0; i < some.values.size(); ++i) {
          const std::size_t number =
              detail::to_size(data.storages[some.position].number_at(some.picks.offsets[i]).value());
          const double right = whole[some.position][number];
          if (!(std::fabs(some.values[i] - right) <= 1e-11 * (1 + std::fabs(right)))) ++wrong;
          if (!seen[some.position][number]) --missing;
          seen[some.position][number] = true;
        }
      });
  return wrong + missing;
}

TEST_CASE("the oracle gives every element of every op, however small its parts are") {
  RandomOps random(21);
  for (int round = 0; round < 4; ++round) {
    for (const Op& op : random.one_of_each()) {
      INFO(op.text());
      CHECK(differences(op, detail::is_product(op) ? 2048 : 64) == 0);
    }
  }
}

TEST_CASE("a convolution's pieces add up, with strides, dilation, padding and groups") {
  RandomOps random(22);
  for (int round = 0; round < 12; ++round) {
    for (const ConvPass pass : {ConvPass::forward, ConvPass::backward_data, ConvPass::backward_weights}) {
      Conv conv = random.conv(pass);
      conv.groups = std::min<Index>(conv.groups, 2);
      conv.in_channels = 3 * conv.groups;
      conv.out_channels = 2 * conv.groups;
      const Op op(conv);
      INFO(op.text());
      CHECK(differences(op, round == 0 ? 16 : 200) == 0);
    }
  }
}

TEST_CASE("the oracle holds no more for a dimension that is ten times as long, and reads ten times as much") {
  const std::string text = GENERATE(
      "matmul 1x1x#", "matmul 1x#x1", "matmul #x1x1", "conv mb1ic#ih1oc1kh1", "conv mb1ic1iw#oc1kw3",
      "conv mb1ic1iw#oc1kw3 pass=backward-data", "conv mb#ic1ih1oc1kh1 pass=backward-weights",
      "conv mb1ic1iw#oc1kw# pass=backward-weights", "conv mb1ic1iw#oc1kw#", "layer-norm rows=1 channels=#",
      "softmax rows=1 width=#", "batch-norm rows=# channels=1 training", "silu-gate rows=1 channels=#",
      "silu-gate rows=# channels=1", "softmax-cross-entropy rows=1 classes=#", "add count=#",
      "pool channels=1 input=3x# kernel=3 stride=2 backward", "pool channels=1 input=1x# kernel=1x# backward",
      "adaptive-pool channels=1 input=1x# output=1");
  constexpr Index most = 4096;
  const auto elements_read = [&](const std::string& length) {
    std::string line = text;
    while (line.find('#') != std::string::npos) line.replace(line.find('#'), 1, length);
    INFO(line);
    const Op op = parse_op(line);
    CountedData data(op, detail::Fill::dense);
    Index largest_answer = 0;
    detail::Oracle(data.inputs(), detail::Fill::dense, {}, most)
        .expect(detail::Slice(op, Index{1} << 40, 1), [&](const detail::Expected& some) {
          largest_answer = std::max<Index>(largest_answer, std::ssize(some.values));
        });
    CHECK(data.largest_read <= most);
    CHECK(largest_answer <= most);
    return data.read;
  };
  CHECK(elements_read("100000") <= 13 * elements_read("10000"));
}

TEST_CASE("the oracle's pieces of a long sum miss no term") {
  constexpr Index terms = 600'000;  // More than one piece holds.
  const Index lost = GENERATE(Index{-1}, Index{524'288});
  const auto kernel = [&](const float* a, const float* b, float* c) {
    double total = 0;
    for (Index k = 0; k < terms; ++k) total += k == lost ? 0 : double{a[k]} * b[k];
    *c = static_cast<float>(total);
  };
  CHECK(verify<float>(Matmul{.m = 1, .n = 1, .k = terms}, kernel, {.repeats = 1}).passed == (lost < 0));
}

TEST_CASE("the sparse factor is the same in chunks and one by one, with eight terms in each sum") {
  const Op op = parse_op(GENERATE("matmul 1x7x20000", "matmul 1x70000x9",
                                  "matmul 1x900x100 transpose_b batch=2", "matmul 1x30x50 ldb=41"));
  const Operand& b = op.operands()[1];
  detail::TestData data(op, 1, detail::Storage(b), {detail::Fill::sparse});
  Index terms = 0;
  bool same = true;
  data.for_each_chunk([&](Index first, std::span<const std::byte> bytes) {
    std::vector<float> chunk(bytes.size() / sizeof(float));
    std::memcpy(chunk.data(), bytes.data(), bytes.size());
    std::vector<Index> offsets(chunk.size());
    for (Index& offset : offsets) offset = first++;
    same = same && std::ranges::equal(chunk, data.at(offsets));
    terms += std::ssize(chunk) - std::ranges::count(chunk, 0.0F);
  });
  CHECK(same);
  CHECK(terms == 8 * element_count(b.shape) / op.as<Matmul>()->k);
}

TEST_CASE("an output that was wrong when it was first read has failed, though it is right later") {
  const Op op(Activate{.count = 4});
  CountedData data(op, detail::Fill::dense);
  int reads = 0;
  const auto late_copy = [&](std::size_t, const detail::Picks& picks) {
    std::vector<double> values = data.operands[0].at(picks.offsets);
    if (reads++ == 0) values[0] += 1;
    return values;
  };
  const detail::Slice all(op, Index{1} << 40, 1);
  const detail::Oracle oracle(data.inputs(), detail::Fill::dense, {}, 1000);
  CHECK(detail::judge_outputs(op, {&all, 1}, oracle, late_copy).back().wrong == 1);
  CHECK(detail::judge_outputs(op, {&all, 1}, oracle, late_copy).back().wrong == 0);
}

}  // namespace flopwatch::test::oracle_test
