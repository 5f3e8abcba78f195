// Worked examples of the ops for transformers, branches and mixed precision.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <set>
#include <vector>

#include "support/run_op.hpp"

namespace flopwatch::test::worked {

TEST_CASE("worked example: moving elements") {
  check_worked("concat rows=2 widths=1,2", {{"part0", {1, 2}}, {"part1", {3, 4, 5, 6}}},
               {{"whole", {1, 3, 4, 2, 5, 6}}});
  check_worked("concat rows=2 widths=2,1 split", {{"whole", {1, 2, 3, 4, 5, 6}}},
               {{"part0", {1, 2, 4, 5}}, {"part1", {3, 6}}});
  check_worked("crop rows=2 in_width=2 out_width=1", {{"x", {1, 2, 3, 4}}}, {{"y", {1, 3}}});
  check_worked("crop rows=2 in_width=1 out_width=2", {{"x", {1, 2}}}, {{"y", {1, 0, 2, 0}}});
  check_worked("transpose rows=2 columns=3", {{"x", {1, 2, 3, 4, 5, 6}}}, {{"y", {1, 4, 2, 5, 3, 6}}});
}

TEST_CASE("worked example: an adaptive pool's windows overlap") {
  check_worked("adaptive-pool channels=1 input=1x3 output=1x2", {{"x", {2, 4, 8}}}, {{"y", {3, 6}}});
  check_worked("adaptive-pool channels=1 input=2x1 output=3x1", {{"x", {2, 4}}}, {{"y", {2, 3, 4}}});
  check_worked("adaptive-pool channels=1 input=1x3 output=1x2 backward", {{"dy", {2, 4}}},
               {{"dx", {1, 3, 2}}});
}

TEST_CASE("worked example: embeddings, also of ids that the table lacks") {
  check_worked("embedding tokens=3 vocabulary=2 width=2", {{"ids", {1, 0, 1}}, {"table", {1, 2, 3, 4}}},
               {{"y", {3, 4, 1, 2, 3, 4}}});
  check_worked("embedding tokens=6 vocabulary=4 width=1 backward frozen=0",
               {{"ids", {2, 0, 2, 3, 4, -1}}, {"dy", {1, 2, 4, 8, 16, 32}}}, {{"dtable", {0, 0, 5, 8}}});
  for_each_outcome(
      "embedding tokens=2 vocabulary=1 width=1", {{"ids", {1, -1}}, {"table", {1}}},
      [](const NamedValues& got) { CHECK((std::isnan(got.at("y")[0]) && std::isnan(got.at("y")[1]))); });
}

TEST_CASE("worked example: layer norm and softmax") {
  check_worked("layer-norm rows=2 channels=2 epsilon=1e-12",
               {{"x", {1, 5, 7, 7}}, {"gamma", {2, 3}}, {"beta", {10, 20}}},
               {{"y", {8, 23, 10, 20}}, {"mean", {3, 7}}});
  // The masked score is the largest by far, and the second item has no key at all.
  check_worked("softmax batch=2 rows=1 width=3 scale=0.5 masked",
               {{"x", {500, 500 + std::log(4.0), 1e30, 1, 2, 3}}, {"mask", {1, 1, 0, 0, 0, 0}}},
               {{"y", {1.0 / 3, 2.0 / 3, 0, 0, 0, 0}}});
}

TEST_CASE("worked example: where ReLU6 behind a batch norm passes a gradient") {
  // The outputs before it are 1 and 7; 7 and 1; 3 and 3; 0 and 0; and 0 and 6.
  const NamedValues values{{"x", {-1, -1, -1, -1, -1, 1, 1, 1, 1, 1}},
                           {"dy", {1, 1, 1, 1, 1, 2, 2, 2, 2, 2}},
                           {"gamma", {3, -3, 0, 0, 3}},
                           {"beta", {4, 4, 3, 0, 3}},
                           {"mean", {0, 0, 0, 0, 0}},
                           {"inverse_deviation", {1, 1, 1, 1, 1}}};
  check_worked("batch-norm-backward rows=2 channels=5 activation=relu6", values,
               {{"dbeta", {1, 2, 3, 0, 0}}});
  check_worked("batch-norm-backward rows=2 channels=5 activation=relu", values, {{"dbeta", {3, 3, 3, 0, 2}}});
}

TEST_CASE("dropout keeps the right share, independently for each item, and the mean") {
  constexpr std::size_t width = 20000;
  for_each_outcome("dropout batch=2 width=20000 rate=0.25",
                   {{"x", std::vector<double>(2 * width, 3)}, {"keys", {7, 8}}}, [](const NamedValues& got) {
                     const std::vector<double>& y = got.at("y");
                     double dropped = 0;
                     double in_both = 0;
                     double in_a_row = 0;
                     for (std::size_t i = 0; i < width; ++i) {
                       if (y[i] != 0) continue;
                       ++dropped;
                       in_both += y[width + i] == 0 ? 1 : 0;
                       in_a_row += y[i + 1] == 0 ? 1 : 0;
                     }
                     CHECK_THAT(std::ranges::max(y), WithinAbs(4, 1e-6));
                     CHECK_THAT(dropped / width, WithinAbs(0.25, 0.01));
                     CHECK_THAT(in_both / dropped, WithinAbs(0.25, 0.02));
                     CHECK_THAT(in_a_row / dropped, WithinAbs(0.25, 0.02));
                   });
  for_each_outcome("draw-keys count=500", {{"counter", {4294967000}}}, [](const NamedValues& got) {
    CHECK(std::set(got.at("keys").begin(), got.at("keys").end()).size() == 500);
    CHECK(got.at("counter")[0] == 4294967500);
  });
}

TEST_CASE("worked example: a scaled update, and one that is skipped") {
  NamedValues sgd{{"gradient", {16}},
                  {"learning_rate", {0.25}},
                  {"unscale", {0.125}},
                  {"parameters", {4}},
                  {"velocity", {2}}};
  check_worked("sgd count=1 momentum=0.5 weight_decay=0.25 scaled", sgd,
               {{"velocity", {4}}, {"parameters", {3}}});
  // The first step of Adam is the gradient's sign, and AdamW's decay stays out of the moments.
  NamedValues adam{{"gradient", {-16}},   {"learning_rate", {0.5}}, {"unscale", {0.125}}, {"parameters", {4}},
                   {"first_moment", {0}}, {"second_moment", {0}},   {"steps", {0}}};
  const char* const adamw = "adam count=1 weight_decay=0.5 decoupled scaled";
  check_worked(adamw, adam, {{"parameters", {3.5}}, {"first_moment", {-0.2}}, {"steps", {1}}});
  for (NamedValues* const values : {&sgd, &adam}) {
    values->at("unscale") = {0};
    values->at("gradient") = {std::numeric_limits<double>::infinity()};
  }
  check_worked("sgd count=1 momentum=0.5 weight_decay=0.25 scaled", sgd,
               {{"velocity", {2}}, {"parameters", {4}}});
  check_worked(adamw, adam, {{"parameters", {4}}, {"second_moment", {0}}, {"steps", {0}}});
}

TEST_CASE("the loss scale finds one overflow wherever it lies") {
  const NamedValues clean{
      {"gradient", std::vector<double>(20001, 3e38)}, {"scale", {8}}, {"clean", {1}}, {"skipped", {5}}};
  check_worked("loss-scale count=20001 interval=3", clean,
               {{"scale", {8}}, {"clean", {2}}, {"skipped", {5}}, {"unscale", {0.125}}});
  check_worked("loss-scale count=20001 interval=2", clean,
               {{"scale", {16}}, {"clean", {0}}, {"unscale", {0.125}}});
  for (const std::size_t at : {0U, 9999U, 20000U}) {
    NamedValues spoilt = clean;
    spoilt["gradient"][at] =
        at == 0 ? std::numeric_limits<double>::quiet_NaN() : -std::numeric_limits<double>::infinity();
    check_worked("loss-scale count=20001 interval=3", spoilt,
                 {{"scale", {4}}, {"clean", {0}}, {"skipped", {6}}, {"unscale", {0}}});
    check_worked("loss-scale count=20001", spoilt, {{"scale", {8}}, {"skipped", {6}}, {"unscale", {0}}});
  }
}

}  // namespace flopwatch::test::worked
