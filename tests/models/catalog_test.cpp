#include <algorithm>
#include <string>
#include <vector>

#include "flopwatch/bench/train/describe.hpp"
#include "models/fixtures.hpp"
#include "support/refusal.hpp"

namespace flopwatch::test::catalog_test {

void check_counts(const Network& network, Index parameters, double multiply_adds, double in_first_layer) {
  CHECK(network.parameter_count() == parameters);
  CHECK(describe(network).flops == 2 * multiply_adds);
  // The input needs no gradient.
  CHECK(describe(network, Mode::training, DType::f32, {32}).flops ==
        32 * ((6 * multiply_adds) - (2 * in_first_layer)));
}

TEST_CASE("each network has its published counts") {
  check_counts(models::by_name("resnet50"), 25'557'032, 4'089'184'256, 112 * 112 * 64 * 7 * 7 * 3);
  check_counts(models::by_name("resnet152"), 60'192'808, 11'513'626'624, 112 * 112 * 64 * 7 * 7 * 3);
  check_counts(models::by_name("resnet50-v1"), 25'559'081, 3'857'975'296, 112 * 112 * 64 * 7 * 7 * 3);
  check_counts(models::by_name("resnet152-v1"), 60'194'857, 11'282'417'664, 112 * 112 * 64 * 7 * 7 * 3);
  check_counts(models::by_name("alexnet"), 61'100'840, 714'188'480, 55 * 55 * 64 * 11 * 11 * 3);
  check_counts(models::by_name("alexnet-tf"), 61'842'345, 838'792'896, 55 * 55 * 64 * 11 * 11 * 3);
  check_counts(models::by_name("vgg16"), 138'357'544, 15'470'264'320, 224 * 224 * 64 * 27);
  check_counts(models::by_name("inception-v3"), 23'834'568, 5'713'216'096, 149 * 149 * 32 * 27);
  check_counts(models::by_name("inception-v3-tf"), 23'819'401, 5'713'218'144, 149 * 149 * 32 * 27);
  check_counts(models::by_name("mobilenet-v2"), 3'504'872, 300'774'272, 112 * 112 * 32 * 27);
  const auto encoder = [](double layers, double width) {
    return (layers * 128 * width * ((12 * width) + 256)) + (width * (width + 2));
  };
  check_counts(models::by_name("distilbert"), 66'955'010, encoder(6, 768), 0);
  check_counts(models::by_name("bert-base"), 109'483'778, encoder(12, 768), 0);
  check_counts(models::by_name("bert-large"), 335'143'938, encoder(24, 1024), 0);
}

TEST_CASE("sizes are options, which the settings record") {
  CHECK(models::by_name("vgg16", {.image_size = 32}).parameter_count() == 138'357'544);
  CHECK(models::by_name("mlp", {.widths = std::vector<Index>{3}}).parameter_count() == (108 * 3) + 4);
  const Network network = models::by_name("distilbert", {.classes = 8, .sequence_length = 512, .dropout = 0});
  CHECK(network.inputs().at(0).shape == Shape{512});
  CHECK(network.options().settings ==
        Settings{{"classes", "8"}, {"dropout", "0"}, {"sequence_length", "512"}});
  CHECK(models::by_name("resnet50", {.classes = 1000, .dropout = 0}).options().settings.empty());
}

TEST_CASE("mlp has the counts of its layer list") {
  check_counts(models::by_name("mlp"), 1'106'433, 1'103'872, 107 * 512);
  const Result epoch = describe(models::mlp(), Mode::training, DType::f32, {2'000'000});
  CHECK_THAT(epoch.flops.value_or(0), WithinAbs(13.027e12, 0.0005e12));
  CHECK(epoch.peak_memory_bytes > Index{5} * 512 * 4 * 2'000'000);
}

TEST_CASE("resnet50 has the names and shapes of torchvision's state") {
  const Network network = models::by_name("resnet50", {.classes = 10, .image_size = 64});
  const auto shape_of = [&](const std::string& name) {
    const auto found = std::ranges::find(network.parameters(), name, &Parameter::name);
    REQUIRE(found != network.parameters().end());
    return detail::file_shape(*found);
  };
  CHECK(network.parameters().size() == 320);
  CHECK(network.inputs().at(0).shape == Shape{64, 64, 3});
  CHECK(shape_of("conv1.weight") == Shape{64, 3, 7, 7});
  CHECK(shape_of("layer2.0.downsample.0.weight") == Shape{512, 256, 1, 1});
  CHECK(shape_of("layer3.5.bn2.running_var") == Shape{256});
  CHECK(shape_of("layer4.2.bn3.num_batches_tracked").empty());
  CHECK(shape_of("fc.weight") == Shape{10, 2048});
}

TEST_CASE("an unknown model or override is refused") {
  CHECK_THAT(refusal([] { models::by_name("resnet5"); }), ContainsSubstring("resnet50, resnet152"));
  CHECK_THAT(refusal([] { models::by_name("resnet50", {.dropout = 0.5}); }),
             ContainsSubstring("has no dropout"));
  CHECK_THAT(refusal([] { models::by_name("alexnet", {.dropout = 1}); }),
             ContainsSubstring("dropout rate is 1"));
  CHECK_THAT(refusal([] { models::by_name("alexnet", {.sequence_length = 9}); }),
             ContainsSubstring("no sequence length"));
  CHECK_THAT(refusal([] { models::by_name("inception-v3", {.image_size = 64}); }),
             ContainsSubstring("use a larger input"));
  CHECK_THAT(refusal([] { models::by_name("bert-base", {.image_size = 9}); }),
             ContainsSubstring("no image size"));
  CHECK_THAT(refusal([] { models::by_name("distilbert", {.sequence_length = 513}); }),
             ContainsSubstring("from 1 to 512"));
  CHECK_THAT(refusal([] { models::by_name("mlp", {.classes = 2}); }), ContainsSubstring("no classes"));
  CHECK_THAT(refusal([] { models::by_name("resnet50", {.classes = 0}); }), ContainsSubstring("classes is 0"));
  CHECK_THAT(refusal([] { models::by_name("resnet50", {.image_size = -1}); }),
             ContainsSubstring("size is -1"));
}

}  // namespace flopwatch::test::catalog_test
