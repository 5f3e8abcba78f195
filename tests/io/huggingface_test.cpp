#include "flopwatch/io/huggingface.hpp"

#include <cstddef>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/io/safetensors.hpp"
#include "io/tiny_checkpoint.hpp"
#include "support/catch.hpp"
#include "support/refusal.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::io_huggingface {

using namespace std::string_literals;
using namespace tiny_checkpoint;
using detail::concat;
using nlohmann::json;
namespace fs = std::filesystem;
using Cases = std::vector<std::pair<std::string, std::string>>;

Llama shapes_from(const json& config) {
  const Scratch scratch;
  scratch.write("config.json", config.dump());
  return read_llama_config(scratch.path());
}

Llama saved_and_read(const json& config, const NamedTensors& tensors) {
  const Scratch scratch;
  save(scratch, config, tensors);
  return read_llama(scratch.path());
}

std::string refusal_of(const fs::path& folder) {
  return refusal([&] { static_cast<void>(read_llama(folder)); });
}

std::string refusal_of(const json& config, const NamedTensors& tensors) {
  return refusal([&] { saved_and_read(config, tensors); });
}

void check_reads(const Llama& model, const NamedTensors& tensors) {
  for (const auto& [name, tensor] : tensors) {
    INFO(name);
    CHECK(model.weights.read(name) == tensor);
  }
}

Shape sizes_of(const Llama& model) {
  return {model.layers,   model.hidden,    model.feed_forward, model.heads,
          model.kv_heads, model.head_size, model.vocabulary,   model.context};
}

TEST_CASE("a Llama's config.json gives its shapes, with transformers' defaults") {
  const Llama tiny = shapes_from(config_with(R"({"tie_word_embeddings": true})"));
  CHECK(sizes_of(tiny) == Shape{1, 32, 64, 4, 2, 8, 5, 99});
  CHECK(tiny.epsilon == 1e-5);
  CHECK(tiny.tied);

  const Llama bare = shapes_from(json::parse(R"({"model_type": "llama"})"));
  CHECK(sizes_of(bare) == Shape{32, 4096, 11008, 32, 32, 128, 32000, 2048});
  CHECK(bare.epsilon == 1e-6);
  CHECK(bare.rope_theta == 1e4);
  CHECK_FALSE(bare.tied);

  CHECK(shapes_from(config_with(R"({"head_dim": 20})")).head_size == 20);
  CHECK(shapes_from(config_with(R"({"head_dim": null})")).head_size == 8);
  CHECK(shapes_from(config_with(R"({"num_key_value_heads": null})")).kv_heads == 4);
}

TEST_CASE("RoPE's theta is read from old and new configurations") {
  for (const char* changes :
       {R"({"rope_theta": 500000})", R"({"rope_parameters": {"rope_theta": 5e5, "rope_type": "default"}})",
        R"({"rope_theta": 5e5, "rope_parameters": {"rope_theta": 500000, "partial_rotary_factor": 1.0}})",
        R"({"rope_theta": 5e5, "rope_scaling": {"type": "default"}})"}) {
    INFO(changes);
    CHECK(shapes_from(config_with(changes)).rope_theta == 5e5);
  }
}

TEST_CASE("a configuration alone gives random weights, quantised as its own are") {
  const Scratch scratch;
  scratch.write("wide.json", config_with(awq_settings).dump());
  const Llama model = read_llama_config(scratch / "wide.json");
  CHECK(model.name == "wide");
  CHECK_FALSE(model.weights.read);
  CHECK(model.weights.awq_group == 32);
}

TEST_CASE("settings that leave the arithmetic as it is are accepted") {
  const json config = config_with(R"({"architectures": ["LLaMAForCausalLM"], "hidden_act": "swish",
      "pruned_heads": {}, "sliding_window": null, "layer_types": ["full_attention"], "is_causal": true,
      "rope_interleaved": false, "partial_rotary_factor": 1.0, "pretraining_tp": 2, "eos_token_id": [1, 2],
      "auto_map": {"AutoTokenizer": ["own.Tokenizer", null]}, "transformers_weights": "model.safetensors"})");
  CHECK_NOTHROW(saved_and_read(config, tiny_tensors()));
}

TEST_CASE("a setting that is wrong or not implemented is refused by name") {
  const Cases cases{
      {R"({"model_type": "mistral"})", R"('model_type' is "mistral")"},
      {R"({"model_type": null, "architectures": []})", "'model_type' is null"},
      {R"({"architectures": ["LlamaForSequenceClassification"]})", "'architectures' is [\"LlamaForSeq"},
      {R"({"auto_map": {"AutoModelForCausalLM": "own.Model"}})", "'auto_map.AutoModelForCausalLM'"},
      {R"({"hidden_act": "gelu"})", R"('hidden_act' is "gelu"; flopwatch implements only SiLU)"},
      {R"({"attention_bias": true})", "'attention_bias' is true"},
      {R"({"mlp_bias": true})", "'mlp_bias' is true"},
      {R"({"sliding_window": 16})", "'sliding_window' is 16"},
      {R"({"layer_types": ["full_attention", "sliding_attention"]})", "'layer_types'"},
      {R"({"is_causal": false})", "'is_causal' is false"},
      {R"({"add_cross_attention": true})", "'add_cross_attention' is true"},
      {R"({"pruned_heads": {"0": [1]}})", "'pruned_heads'"},
      {R"({"rope_interleaved": true})", "'rope_interleaved' is true"},
      {R"({"partial_rotary_factor": 0.5})", "'partial_rotary_factor' is 0.5"},
      {R"({"rope_parameters": {"partial_rotary_factor": 0.5}})", "'rope_parameters.partial_rotary_factor'"},
      {R"({"rope_scaling": {"factor": 8, "rope_type": "llama3"}})",
       R"('rope_scaling.rope_type' is "llama3")"},
      {R"({"rope_scaling": {"factor": 2, "type": "linear"}})", R"('rope_scaling.type' is "linear")"},
      {R"({"rope_parameters": {"factor": 2}})", "'rope_parameters.factor' is 2"},
      {R"({"rope_scaling": 2})", "'rope_scaling' is 2; it must be an object"},
      {R"({"rope_theta": 10, "rope_parameters": {"rope_theta": 20}})", "is 20; the file also gives 10"},
      {R"({"rope_theta": "1e4"})", R"('rope_theta' is "1e4"; it must be a number)"},
      {R"({"rope_theta": 0})", "theta is 0"},
      {R"({"tie_word_embeddings": "false"})", "'tie_word_embeddings'"},
      {R"({"hidden_size": null})", "'hidden_size' is null"},
      {R"({"hidden_size": 32.5})", "'hidden_size' is 32.5"},
      {R"({"vocab_size": -1})", "'vocab_size' is -1"},
      {R"({"vocab_size": 18446744073709551615})", "'vocab_size' is 18446744073709551615"},
      {R"({"num_attention_heads": 0})", "'num_attention_heads' is 0"},
      {R"({"num_attention_heads": 6})", "6 heads do not divide the hidden_size of 32"},
      {R"({"num_key_value_heads": 3})", "3 KV heads"},
      {R"({"num_hidden_layers": 1000000000})", "number of layers"},
      {R"({"transformers_weights": "other.safetensors"})", "'transformers_weights'"},
      {R"({"quantization": {"bits": 4}})", "'quantization'"},
      {R"({"quantization_config": {"load_in_8bit": true}})",
       "'quantization_config.quant_method' is missing"}};
  for (const auto& [changes, cause] : cases) {
    CHECK_THAT(refusal_of(config_with(changes), tiny_tensors()),
               ContainsSubstring("config.json': ") && ContainsSubstring(cause));
  }
}

TEST_CASE("a checkpoint's tensors are read on demand, through any copy of the model") {
  const Scratch scratch;
  const NamedTensors tensors = tiny_tensors();
  const bool sharded = GENERATE(false, true);
  if (sharded) {
    save_sharded(scratch, config_with(), tensors);
  } else {
    save(scratch, config_with(), tensors);
  }
  Llama original = read_llama(scratch.path());
  const Llama copy = original;
  original = {};
  CHECK_FALSE(copy.weights.awq_group);
  check_reads(copy, tensors);
  CHECK_THAT(refusal([&] { copy.weights.read("other"); }), ContainsSubstring("tensor 'other' is missing"));

  const std::string file = sharded ? "a.safetensors" : "model.safetensors";
  fs::resize_file(scratch / file, 8);
  CHECK_THAT(refusal([&] { copy.weights.read(head); }),
             ContainsSubstring(file + "': tensor 'lm_head.weight' cannot be read"));
}

TEST_CASE("AWQ's settings are read as AutoAWQ and transformers spell them") {
  const NamedTensors tensors = tiny_tensors(true);
  const Scratch scratch;
  SECTION("AutoAWQ") { save(scratch, config_with(awq_settings), tensors); }
  SECTION("transformers") {
    save(scratch, config_with(R"({"quantization_config": {"quant_method": "awq", "group_size": 32,
        "backend": "auto", "format": "gemm", "version": "GEMM", "desc_act": false, "sym": true,
        "do_fuse": false, "modules_to_not_convert": ["lm_head"], "modules_in_block_to_quantize": null}})"),
         tensors);
  }
  SECTION("quant_config.json") {
    save(scratch, config_with(), tensors);
    scratch.write("quant_config.json", R"({"q_group_size": 32, "w_bit": 3})");
    CHECK_THAT(refusal_of(scratch.path()), ContainsSubstring("quant_config.json': 'w_bit' is 3"));
    scratch.write("quant_config.json",
                  R"({"zero_point": true, "q_group_size": 32, "w_bit": 4, "version": "GEMM"})");
  }
  const Llama model = read_llama(scratch.path());
  CHECK(model.weights.awq_group == 32);
  check_reads(model, tensors);
}

TEST_CASE("another quantisation is refused by name") {
  const Cases cases{{"quant_method", R"("gptq")"},
                    {"bits", "8"},
                    {"version", R"("gemv")"},
                    {"format", R"("marlin")"},
                    {"backend", R"("llm-awq")"},
                    {"zero_point", "false"},
                    {"desc_act", "true"},
                    {"lm_head", "true"},
                    {"group_size", "-1"},
                    {"group_size", "16"},
                    {"group_size", "64"},
                    {"modules_to_not_convert", R"(["lm_head","down_proj"])"},
                    {"modules_in_block_to_quantize", R"([["q_proj"]])"}};
  for (const auto& [key, value] : cases) {
    json config = config_with(awq_settings);
    config["quantization_config"][key] = json::parse(value);
    CHECK_THAT(refusal_of(config, tiny_tensors(true)),
               ContainsSubstring(concat("config.json': 'quantization_config.", key, "' is ", value)));
  }
  json config = config_with(awq_settings);
  config["quantization_config"]["q_group_size"] = 64;
  CHECK_THAT(refusal_of(config, {}), ContainsSubstring("is 32; q_group_size is 64"));
  config = config_with(awq_settings);
  config.update(json::parse(R"({"num_key_value_heads": 1, "num_attention_heads": 8})"));
  CHECK_THAT(refusal_of(config, {}), ContainsSubstring("8 outputs into a word, and self_attn.k_proj has 4"));
}

TEST_CASE("a checkpoint without any one of its tensors, or with one reshaped or retyped, is refused") {
  const bool awq = GENERATE(false, true);
  const json config = config_with(awq ? awq_settings : "{}");
  for (const auto& [name, tensor] : tiny_tensors(awq)) {
    const std::string label = concat("model.safetensors': tensor '", name, "' ");
    NamedTensors tensors = tiny_tensors(awq);
    tensors.at(name).reshape({1, 1, tensor.count()});
    CHECK_THAT(refusal_of(config, tensors), ContainsSubstring(label + "has the shape [1, 1, "));
    tensors.at(name) = HostTensor(DType::u8, tensor.shape());
    CHECK_THAT(refusal_of(config, tensors), ContainsSubstring(label + "has the dtype U8"));
    tensors.erase(name);
    CHECK_THAT(refusal_of(config, tensors), ContainsSubstring(label + "is missing"));
  }
}

TEST_CASE("weights that are quantised otherwise than the settings say are refused") {
  CHECK_THAT(refusal_of(config_with(), tiny_tensors(true)), ContainsSubstring("has no quantization_config"));
  CHECK_THAT(refusal_of(config_with(awq_settings), tiny_tensors()), ContainsSubstring("has float weights"));
}

TEST_CASE("a stray tensor is refused, but RoPE's stored frequencies are not") {
  const auto with = [](const std::string& name) {
    NamedTensors tensors = tiny_tensors();
    tensors.emplace(name, HostTensor(DType::f32, {4}));
    return tensors;
  };
  CHECK_NOTHROW(saved_and_read(config_with(), with("model.layers.0.self_attn.rotary_emb.inv_freq")));
  CHECK_THAT(refusal_of(config_with(), with("model.layers.0.self_attn.q_proj.bias")),
             ContainsSubstring("q_proj.bias' is a bias"));
  CHECK_THAT(refusal_of(config_with(), with("model.layers.1.input_layernorm.weight")),
             ContainsSubstring("'model.layers.1.input_layernorm.weight' has no place"));
}

TEST_CASE("tied embeddings may be stored under either name or both, but not differ") {
  const json config = config_with(R"({"tie_word_embeddings": true})");
  NamedTensors tensors = tiny_tensors();
  CHECK_THAT(refusal_of(config, tensors), ContainsSubstring("'lm_head.weight' differs from"));

  const HostTensor table = tensors.at(embeddings);
  tensors.at(head) = table;
  SECTION("both") {}
  SECTION("both, in two types") { tensors.at(head) = table.to(DType::f32); }
  SECTION("the embeddings") { tensors.erase(head); }
  SECTION("the head") { tensors.erase(embeddings); }
  const Scratch scratch;
  save(scratch, config, tensors);
  const Llama model = read_llama(scratch.path());
  CHECK(model.tied);
  CHECK(model.weights.table_dtype == DType::f16);
  CHECK(model.weights.read(embeddings) == table);
}

TEST_CASE("the tables' type holds both the embeddings and the head") {
  const auto table_dtype = [](DType of_embeddings, DType of_head) {
    NamedTensors tensors = tiny_tensors();
    tensors.at(embeddings) = HostTensor(of_embeddings, {5, 32});
    tensors.at(head) = HostTensor(of_head, {5, 32});
    return saved_and_read(config_with(), tensors).weights.table_dtype;
  };
  CHECK(table_dtype(DType::f16, DType::f16) == DType::f16);
  CHECK(table_dtype(DType::bf16, DType::bf16) == DType::bf16);
  CHECK(table_dtype(DType::bf16, DType::f16) == DType::f32);
  CHECK(table_dtype(DType::f16, DType::f32) == DType::f32);
  CHECK(table_dtype(DType::f64, DType::f64) == DType::f32);
}

TEST_CASE("a model is named after its folder, by whichever path it is reached") {
  const Scratch scratch;
  save(scratch, config_with(), tiny_tensors(), "tiny.v2");
  for (const char* path : {"tiny.v2", "tiny.v2/", "tiny.v2/.", "tiny.v2/config.json",
                           "tiny.v2/model.safetensors", "tiny.v2/../tiny.v2"}) {
    CHECK(read_llama(scratch / path).name == "tiny.v2");
  }

#if !defined(_WIN32)  // MinGW's library makes no symbolic links.
  const fs::path cache = scratch / "models--owner--Tiny-1B";
  const fs::path snapshot = cache / "snapshots" / "12fd25";
  fs::create_directories(snapshot);
  fs::rename(scratch / "tiny.v2", cache / "blobs");
  for (const std::string file : {"config.json", "model.safetensors"})
    fs::create_symlink("../../blobs/" + file, snapshot / file);
  CHECK(read_llama(snapshot).name == "Tiny-1B");
  CHECK(read_llama(snapshot / "config.json").name == "Tiny-1B");
  CHECK_THAT(refusal_of(cache), ContainsSubstring("under its snapshots/"));
  fs::remove(cache / "blobs" / "model.safetensors");
  CHECK_THAT(refusal_of(snapshot), ContainsSubstring("model.safetensors': No such file"));
#endif
}

TEST_CASE("a folder that holds no checkpoint is refused with advice") {
  const Scratch scratch;
  CHECK_THAT(refusal_of(scratch / "owner/name"), ContainsSubstring("nothing is downloaded"));
  CHECK_THAT(refusal_of(scratch.path()), ContainsSubstring("has no config.json"));
  scratch.write("config.json", config_with().dump());
  CHECK_THAT(refusal_of(scratch.path()), ContainsSubstring("download the weights"));
  scratch.write("pytorch_model.bin", "PK");
  CHECK_THAT(refusal_of(scratch.path()), ContainsSubstring("save_pretrained"));
  CHECK_THAT(refusal_of(scratch / "pytorch_model.bin"), ContainsSubstring("is not a folder"));
}

TEST_CASE("an index must agree with its shards, and stay in its folder") {
  const Scratch scratch;
  const json index = save_sharded(scratch, config_with(), tiny_tensors());
  const auto message = [&](const std::string& tensor, const json& file) {
    json changed = index;
    changed["weight_map"][tensor] = file;
    scratch.write(index_file, changed.dump());
    return refusal_of(scratch.path());
  };
  // The first two lead to the right file, so only the rule refuses them.
  for (const json& file : std::vector<json>{(scratch / "a.safetensors").string(),
                                            (".." / scratch.path().filename() / "a.safetensors").string(),
                                            "a.safetensors\0"s, "", 1, nullptr}) {
    CHECK_THAT(message(head, file), ContainsSubstring("index.json': 'weight_map.lm_head.weight' is") &&
                                        ContainsSubstring("inside the model's folder"));
  }
  CHECK_THAT(message(head, "c.safetensors"), ContainsSubstring("c.safetensors': No such file"));
  CHECK_THAT(message(head, "b.safetensors"),
             ContainsSubstring("b.safetensors': tensor 'lm_head.weight' is missing, though listed"));

  scratch.write(index_file, index.dump());
  write_safetensors(scratch / "b.safetensors", tiny_tensors());
  CHECK_THAT(refusal_of(scratch.path()),
             ContainsSubstring("b.safetensors': tensor 'lm_head.weight' is not listed"));
  fs::resize_file(scratch / "a.safetensors", fs::file_size(scratch / "a.safetensors") - 1);
  CHECK_THAT(refusal_of(scratch.path()),
             ContainsSubstring("a.safetensors': the file is truncated: tensor 'lm_head.weight'"));

  json many;
  for (int shard = 0; shard <= 512; ++shard) many["weight_map"][concat(shard)] = concat(shard);
  scratch.write(index_file, many.dump());
  CHECK_THAT(refusal_of(scratch.path()), ContainsSubstring("more than 512 shards"));
  scratch.write(index_file, "{}");
  CHECK_THAT(refusal_of(scratch.path()), ContainsSubstring("'weight_map' is missing"));
}

TEST_CASE("a configuration and an index read the same with a byte order mark, CRLF or UTF-16") {
  const Scratch scratch;
  save_sharded(scratch, config_with(), tiny_tensors());
  const bool wide = GENERATE(false, true);
  for (const char* file : {"config.json", index_file}) {
    std::string saved = wide ? "\xff\xfe" : "\xef\xbb\xbf";
    for (const char character : scratch.read(file)) {
      if (character == '\n') saved += wide ? "\r\0"s : "\r"s;
      saved += wide ? std::string{character, '\0'} : std::string{character};
    }
    scratch.write(file, saved);
  }
  check_reads(read_llama(scratch.path()), tiny_tensors());
}

TEST_CASE("a configuration that is no JSON object, or is beyond the limits, is refused") {
  const auto list_of = [](int count, std::string_view item) {
    return concat(R"({"a":[)", detail::join(std::vector(detail::to_size(count), item), ","), "]}");
  };
  const Cases cases{{" \n", "it is empty"},
                    {"[]", "not a JSON object"},
                    {R"({"model_type": "lla)", "cut short"},
                    {"{}\0{"s, "zero byte"},
                    {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
                    {"<!DOCTYPE html>", "web page"},
                    {R"({"a": 1, "b": {"a": 1, "c": 1}, "c": 1, "b": 1})", "the key 'b' twice"},
                    {std::string(100'000, '['), "more than 32 deep"},
                    {list_of(1000, "{}"), "more than 1000 objects"},
                    {list_of(100'001, "0"), "more than 100000 values"},
                    {std::string(1'000'001, ' '), "the limit of 1.00 MB"}};
  const Scratch scratch;
  for (const auto& [text, cause] : cases) {
    scratch.write("config.json", text);
    CHECK_THAT(refusal_of(scratch.path()), ContainsSubstring("config.json'") && ContainsSubstring(cause));
  }
}

}  // namespace flopwatch::test::io_huggingface
