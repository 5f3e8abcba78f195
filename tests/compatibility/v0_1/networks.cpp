// Builds, trains and saves a network, and generates with a small Llama.

#include <filesystem>
#include <flopwatch/backends/reference.hpp>
#include <flopwatch/benchmark.hpp>
#include <flopwatch/models.hpp>
#include <flopwatch/weights.hpp>
#include <vector>

#include "expect.hpp"

namespace fw = flopwatch;

namespace {

struct Residual {
  static fw::Value lower(fw::Lowering& to, const fw::Values& inputs) {
    const fw::Value& x = inputs.at(0);
    const fw::Value y =
        to.call("conv", fw::layers::Conv{.channels = x.shape.back(), .kernel = {3}, .padding = {1}}, {x});
    return to.call("add", fw::layers::Add{}, {to.call("norm", fw::layers::BatchNorm{}, {y}), x});
  }
};

fw::Network tiny() {
  fw::Network net("tiny",
                  {.loss = fw::Loss::softmax_cross_entropy, .item_unit = "images", .default_batch = 4});
  fw::Node x = net.input({.shape = {6, 6, 2}});
  x = net.add("block", Residual{}, x);
  x = net.add("relu", fw::layers::relu, x);
  x = net.add("pool", fw::layers::Pool{.mode = fw::Pooling::max, .kernel = {2}}, x);
  x = net.add("drop", fw::layers::Dropout{.rate = 0.1}, x);
  net.add("fc", fw::layers::Linear{.features = 3, .flatten = true}, x);
  return net;
}

void timing() {
  fw::Reference device;
  fw::NamedTensors weights;
  fw::Index steps = 0;
  const fw::Result trained =
      fw::train<float>(device, tiny(),
                       {.steps = 3,
                        .warmup = 1,
                        .optimizer = {.kind = fw::OptimizerKind::adam, .learning_rate = 0.01},
                        .profile = true,
                        .tensors = {.final_weights = &weights},
                        .roofline = false,
                        .on_progress =
                            [&](const fw::Progress& progress) {
                              steps = progress.stage == fw::Stage::timing ? progress.done : steps;
                            },
                        .energy = {.enabled = false}});
  expect(trained.id == "tiny training/batch=4/f32/reference/threads=1/optimizer=adam",
         "the id of a training");
  expect(trained.check->passed && trained.losses.size() == 3 && steps == 3 && trained.parameters == 97,
         "train");
  expect(!fw::profile_table(trained.profile).empty() && !fw::results_table(std::vector{trained}).empty(),
         "the tables");

  fw::write_safetensors("tiny.safetensors", weights);
  expect(fw::read_safetensors("tiny.safetensors") == weights && std::filesystem::remove("tiny.safetensors"),
         "a weights file");
  fw::NamedTensors output;
  const fw::Result inferred = fw::infer(device, tiny(), fw::DType::f32,
                                        {.batch = 2,
                                         .steps = 1,
                                         .warmup = 0,
                                         .tensors = {.weights = &weights, .output = &output},
                                         .roofline = false,
                                         .energy = {.enabled = false}});
  expect(inferred.status == fw::Status::ok && output.at("output").shape() == fw::Shape{2, 3}, "infer");

  const fw::Llama llama{.name = "small",
                        .layers = 1,
                        .hidden = 32,
                        .feed_forward = 64,
                        .heads = 2,
                        .kv_heads = 1,
                        .head_size = 16,
                        .vocabulary = 48,
                        .context = 16};
  const fw::Result generated = fw::generate<float>(device, llama,
                                                   {.output_tokens = 3,
                                                    .quantize = fw::Quantize::int4,
                                                    .runs = 1,
                                                    .prompts = {{1, 2, 3, 4}},
                                                    .roofline = false,
                                                    .energy = {.enabled = false}});
  expect(generated.tokens.at(0).size() == 3 && generated.generation->prompt_tokens == 4 &&
             *generated.decode_tokens_per_second > 0,
         "generate");
}

void stepping() {
  fw::Reference device;
  fw::Model<fw::Reference, float> model(device, tiny(),
                                        {.optimizer = {.learning_rate = 0.1, .momentum = 0.9}});
  fw::Plan plan = model.plan(fw::Mode::training, 2);
  plan.set("input", fw::HostTensor({2, 6, 6, 2}, std::vector<float>(144, 0.5F)));
  const fw::NamedTensors before = model.weights();
  plan.run();
  expect(plan.loss() > 0 && model.weights() != before && model.gradients().contains("block.conv.weight"),
         "a step");
  model.load(before);
  expect(fw::as_matrix<float>(model.weights().at("fc.weight")).rows() == 3, "a view of weights");

  fw::Layer<fw::Reference, float> linear(device, fw::layers::Linear{.features = 1, .bias = false}, {{1, 2}});
  linear.load({{"weight", fw::HostTensor({1, 2}, std::vector<float>{1, 10})}});
  const fw::Tensor<float> x(device, {1, 2}, std::vector<float>{2, 3});
  fw::Tensor<float> y(device, linear.output_shape());
  linear.forward(x.data(), y.data());
  expect(y.download().at(0) == 32, "a layer");
}

void counting() {
  expect(fw::describe(fw::models::resnet50()).flops == 2 * 4'089'184'256.0, "the FLOPs of ResNet-50");
  expect(fw::describe(fw::models::mlp({.widths = {8}}), fw::Mode::training, fw::DType::bf16, {.batch = 2})
                 .batch == 2,
         "describe");
  expect(fw::describe(fw::models::llama2_7b()).parameters == 6'738'415'616, "the parameters of Llama-2-7B");
  expect(fw::models::names().size() >= 14 &&
             fw::models::by_name("mobilenet-v2", {.classes = 8}).parameter_count() ==
                 fw::models::mobilenet_v2({.classes = 8}).parameter_count(),
         "models by name");
}

}  // namespace

int main() { return status_of(timing) + status_of(stepping) + status_of(counting); }
