#include "flopwatch/io/safetensors.hpp"
#include "flopwatch/io/safetensors/reader.hpp"

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/catch.hpp"
#include "support/refusal.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::io_safetensors {

using namespace std::string_literals;
using detail::concat;

std::string little_endian(std::uint64_t value) {
  std::string bytes;
  for (; bytes.size() < 8; value /= 256) bytes += static_cast<char>(value % 256);
  return bytes;
}

std::string file_of(const std::string& header, const std::string& data = "") {
  return little_endian(header.size()) + header + data;
}

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape,
                  std::string_view offsets) {
  return concat('"', name, R"(":{"dtype":")", dtype, R"(","shape":)", shape, R"(,"data_offsets":)", offsets,
                '}');
}

NamedTensors every_type() {
  return {{"a.bytes", HostTensor({3}, std::vector<std::uint8_t>{1, 2, 255})},
          {"b.half", HostTensor({1}, std::vector{Half(1.5F)})},
          {"c.brain", HostTensor({2}, std::vector{BFloat16(-2.0F), BFloat16(3.0F)})},
          {"d.matrix", HostTensor({2, 3}, std::vector<float>{1, 2, 3, 4, 5, 6})},
          {"e.scalar", HostTensor(Shape{}, std::vector<std::int64_t>{-7})},
          {"f.empty", HostTensor(DType::f32, {0, 4})},
          {"g \"odd\"\n\xc3\xa9", HostTensor({1}, std::vector<std::int32_t>{9})},
          {"h.double", HostTensor({1}, std::vector<double>{0.1})}};
}

/// The message that a file with this content is refused with, which must name the file.
std::string refusal_of(const std::string& content) {
  const Scratch scratch;
  scratch.write("weights.safetensors", content);
  std::string message = refusal([&] { read_safetensors(scratch / "weights.safetensors"); });
  CHECK_THAT(message, ContainsSubstring("weights.safetensors'"));
  return message;
}

TEST_CASE("a tensor of 4, 6 or 8 bits is refused only where it is used") {
  const Scratch scratch;
  for (const auto& [type, bytes] :
       {std::pair{"F4", 6U}, {"F6_E2M3", 9U}, {"F6_E3M2", 9U}, {"F8_E4M3FNUZ", 12U}, {"F8_E5M2FNUZ", 12U}}) {
    const std::string header = concat('{', entry("a", "U8", "[1]", "[0,1]"), ',',
                                      entry("w", type, "[3,4]", concat("[1,", 1 + bytes, ']')), '}');
    scratch.write("file", file_of(header, std::string(1 + bytes, '\7')));
    detail::safetensors::Reader reader(scratch / "file");
    CHECK(reader.read("a") == HostTensor({1}, std::vector<std::uint8_t>{7}));
    CHECK_THAT(refusal([&] { return reader.read("w"); }),
               ContainsSubstring("tensor 'w' has the dtype "s + type));
  }
  CHECK_THAT(refusal_of(file_of('{' + entry("w", "F4", "[3]", "[0,1]") + '}', "x")),
             ContainsSubstring("3 elements of F4 do not fill whole bytes"));
}

TEST_CASE("safetensors round-trips every type, scalars, empty tensors and odd names") {
  const Scratch scratch;
  for (const NamedTensors& tensors : {every_type(), NamedTensors{}}) {
    write_safetensors(scratch / "file", tensors);
    CHECK(read_safetensors(scratch / "file") == tensors);
  }
}

TEST_CASE("safetensors is written with a padded header and the widest elements first") {
  const Scratch scratch;
  write_safetensors(scratch / "file", {{"a", HostTensor({1}, std::vector<std::uint8_t>{7})},
                                       {"b", HostTensor({1, 1}, std::vector<float>{1})}});
  const std::string header =
      concat(R"({"__metadata__":{"format":"pt"},)", entry("b", "F32", "[1,1]", "[0,4]"), ',',
             entry("a", "U8", "[1]", "[4,5]"), "}     ");
  REQUIRE(header.size() % 8 == 0);
  CHECK(scratch.read("file") == file_of(header, "\0\0\x80\x3f\x07"s));
}

TEST_CASE("safetensors reads unaligned data, fields in any order and any metadata") {
  const std::string metadata = GENERATE("null"s, "{}"s, R"({"shape":"text"})"s);
  const Scratch scratch;
  scratch.write("file",
                file_of(concat(R"({"a": {"data_offsets": [1, 5], "shape": [], "dtype": "F32"},)",
                               R"("__metadata__":)", metadata, ',', entry("b", "U8", "[1]", "[0,1]"), "} "),
                        "\x07\0\0\x80\x3f"s));
  const NamedTensors expected{{"a", HostTensor(Shape{}, std::vector<float>{1})},
                              {"b", HostTensor({1}, std::vector<std::uint8_t>{7})}};
  CHECK(read_safetensors(scratch / "file") == expected);
}

TEST_CASE("a header length that starts like a pickle is still read") {
  const Scratch scratch;
  scratch.write("file", file_of("{}" + std::string(0x0280 - 2, ' ')));
  CHECK(read_safetensors(scratch / "file").empty());
}

TEST_CASE("the safetensors reader fetches one tensor at a time") {
  const Scratch scratch;
  const std::string content = file_of(
      concat('{', entry("mask", "BOOL", "[2]", "[0,2]"), ',', entry("w", "U8", "[1]", "[2,3]"), '}'), "abc");
  scratch.write("file", content);
  detail::safetensors::Reader reader(scratch / "file");
  CHECK(reader.entries().at("mask").shape == Shape{2});
  CHECK(reader.read("w") == HostTensor({1}, std::vector<std::uint8_t>{'c'}));
  CHECK_THAT(refusal([&] { static_cast<void>(reader.read("mask")); }),
             ContainsSubstring("tensor 'mask' has the dtype BOOL"));
  CHECK_THAT(refusal([&] { static_cast<void>(reader.read("x")); }), ContainsSubstring("no tensor 'x'"));

  std::filesystem::resize_file(scratch / "file", content.size() - 1);
  CHECK_THAT(refusal([&] { static_cast<void>(reader.read("w")); }),
             ContainsSubstring("tensor 'w' cannot be read"));
}

TEST_CASE("a malformed safetensors header is refused with the tensor and the cause") {
  const std::string w = entry("w", "F32", "[1]", "[0,4]");
  const std::string deep(100'000, '[');
  const std::vector<std::pair<std::string, std::string>> cases{
      {entry("w", "F33", "[1]", "[0,4]"), "tensor 'w' has the unknown dtype 'F33'"},
      {entry("w", "F32", "[2]", "[0,4]"),
       "tensor 'w' is F32 [2], which takes 8 bytes, but its data_offsets span 4"},
      {entry("w", "F32", "[-1]", "[0,4]"), "tensor 'w' has a shape that is not"},
      {entry("w", "F32", "[1.0]", "[0,4]"), "tensor 'w' has a shape that is not"},
      {entry("w", "F32", "[true]", "[0,4]"), "tensor 'w' has a shape that is not"},
      {entry("w", "F32", "1", "[0,4]"), "tensor 'w' has a shape that is not"},
      {entry("w", "F32", "[9223372036854775808]", "[0,4]"), "tensor 'w' has a shape that is not"},
      {entry("w", "F32", detail::format_shape(Shape(65, 1)), "[0,4]"), "at most 64"},
      {entry("w", "F32", deep, "[0,4]"), "tensor 'w' has a shape that is not"},
      {entry("w", "F32", "[4611686018427387905]", "[0,4]"),
       "tensor 'w' of shape [4611686018427387905]: the sizes overflow"},
      {entry("w", "U8", "[4294967296,4294967296]", "[0,0]"), "overflow"},
      {entry("w", "U8", "[1000000000000000]", "[0,1000000000000000]"), "truncated: tensor 'w'"},
      {entry("w", "F32", "[1]", "[4,0]"), "tensor 'w' ends at byte 0, before its start at 4"},
      {entry("w", "F32", "[1]", "[0]"), "tensor 'w' has data_offsets that are not"},
      {entry("w", "F32", "[1]", "[0,4,8]"), "tensor 'w' has data_offsets that are not"},
      {entry("w", "U8", "[3]", "[1,4]"), "gap of 1 bytes before tensor 'w'"},
      {entry("w", "U8", "[1]", "[0,1]"), "the last 3 bytes belong to no tensor"},
      {w + ',' + entry("v", "U8", "[2]", "[2,4]"), "tensor 'v' overlaps tensor 'w'"},
      {w + ',' + w, "lists 'w' twice"},
      {R"("w":{"dtype":"F32","dtype":"F32"})", "tensor 'w' has the field 'dtype' twice"},
      {R"("w":{"dtype":"F32","shape":[1]})", "tensor 'w' has no data_offsets"},
      {R"("w":{"dtype":[]})", "tensor 'w' has a dtype that is not a string"},
      {R"("w":{"stride":[1]})", "tensor 'w' has the unknown field 'stride'"},
      {R"("w":null)", "tensor 'w' must be an object"},
      {R"("\u001b[2J":1)", R"(tensor '\x1b[2J' must be an object)"},
      {R"("__metadata__":{"a":{"b":"c"}})", "__metadata__ must map strings to strings"},
      {R"("__metadata__":{},"__metadata__":{})", "lists '__metadata__' twice"},
      {w + ',', "not valid JSON"},
      {w + "}\0"s, "not valid JSON"},
      {"\"\xff\":1", "not valid JSON"},
  };
  for (const auto& [entries, cause] : cases) {
    CHECK_THAT(refusal_of(file_of(concat('{', entries, '}'), "1234")), ContainsSubstring(cause));
  }
  CHECK_THAT(refusal_of(file_of(deep)), ContainsSubstring("not a JSON object"));
  CHECK_THAT(refusal_of(file_of("")), ContainsSubstring("not valid JSON"));
}

TEST_CASE("what is given in place of a safetensors file is named") {
  CHECK_THAT(refusal_of(""), ContainsSubstring("is empty"));
  CHECK_THAT(refusal_of("version https://git-lfs.github.com/spec/v1\n"), ContainsSubstring("git lfs pull"));
  CHECK_THAT(refusal_of("PK\x03\x04\0\0\x08\x08\0\0"s), ContainsSubstring("PyTorch checkpoint"));
  CHECK_THAT(refusal_of("\x80\x02\x8a\x0al\xfc\x9c\x46\xf9"), ContainsSubstring("PyTorch checkpoint"));
  CHECK_THAT(refusal_of("<!DOCTYPE html>"), ContainsSubstring("web page"));
  CHECK_THAT(refusal_of(little_endian(~0ULL) + "{}"), ContainsSubstring("the limit is 100000000"));

  const Scratch scratch;
  CHECK_THAT(refusal([&] { read_safetensors(scratch.path()); }), ContainsSubstring("is a directory"));
  CHECK_THAT(refusal([&] { read_safetensors(scratch / "absent"); }),
             ContainsSubstring("absent': No such file"));
}

TEST_CASE("a safetensors file cut at any byte is called truncated") {
  const std::string whole = file_of(concat('{', entry("w", "F32", "[2]", "[0,8]"), '}'), "12345678");
  for (std::size_t size = 1; size < whole.size(); ++size) {
    CHECK_THAT(refusal_of(whole.substr(0, size)), ContainsSubstring("truncated"));
  }
}

#if defined(__linux__)
TEST_CASE("a safetensors file larger than memory cannot be read whole, but its small tensors can") {
  const Index bytes = 2 * detail::total_memory_bytes().value_or(0);
  REQUIRE(bytes > 0);
  const std::string start =
      file_of(concat('{', entry("huge", "U8", concat('[', bytes, ']'), concat("[0,", bytes, ']')), ',',
                     entry("last", "U8", "[]", concat('[', bytes, ',', bytes + 1, ']')), '}'));
  const Scratch scratch;
  scratch.write("file", start);
  std::filesystem::resize_file(scratch / "file",
                               start.size() + detail::to_size(bytes) + 1);  // A hole takes no disk.

  CHECK_THAT(refusal([&] { read_safetensors(scratch / "file"); }, ErrorKind::cannot_run),
             EndsWith("are free"));
  detail::safetensors::Reader reader(scratch / "file");
  CHECK_THAT(refusal([&] { static_cast<void>(reader.read("huge")); }, ErrorKind::cannot_run),
             ContainsSubstring("tensor 'huge' needs"));
  CHECK(reader.read("last") == HostTensor(DType::u8, {}));
}
#endif

TEST_CASE("tensors that safetensors cannot hold are refused, and the old file stays") {
  const Scratch scratch;
  scratch.write("file", "old");
  const auto message = [&](const std::string& name, const Shape& shape) {
    return refusal([&] { write_safetensors(scratch / "file", {{name, HostTensor(DType::f32, shape)}}); });
  };
  CHECK_THAT(message("__metadata__", {1}), ContainsSubstring("file': a tensor cannot be called"));
  CHECK_THAT(message("\xff", {1}), ContainsSubstring("not UTF-8"));
  CHECK_THAT(message("w", Shape(65, 1)), ContainsSubstring("more than 64 dimensions"));
  CHECK(scratch.read("file") == "old");
}

void mutate(std::string& content, std::mt19937& random) {
  constexpr std::string_view syntax = R"({}[]",:-.e0123456789 \)";
  const std::size_t at = random() % content.size();
  switch (random() % 4) {
    case 0: content[at] = static_cast<char>(random()); break;
    case 1: content[at] = syntax[random() % syntax.size()]; break;
    case 2: content.erase(at, 1); break;
    default: std::swap(content[at], content[random() % content.size()]);
  }
}

TEST_CASE("a mutated safetensors file is read in full or refused as bad input") {
  const Scratch scratch;
  write_safetensors(scratch / "file", every_type());
  const std::string original = scratch.read("file");
  std::mt19937 random(7);
  int accepted = 0;
  constexpr int trials = 2000;
  for (int trial = 0; trial < trials; ++trial) {
    std::string content = original;
    for (int edit = 0; edit <= trial % 3; ++edit) mutate(content, random);
    const std::string name = concat("trial", trial);
    scratch.write(name, content);
    INFO(name);
    try {
      std::size_t bytes = 0;
      for (const auto& named : read_safetensors(scratch / name)) bytes += named.second.bytes().size();
      REQUIRE(content.starts_with(little_endian(content.size() - 8 - bytes)));
      ++accepted;
    } catch (const Error& error) {
      REQUIRE(error.kind() == ErrorKind::bad_input);
      REQUIRE_THAT(error.what(), ContainsSubstring(name));
    }
  }
  CHECK(accepted > trials / 50);
  CHECK(accepted < trials / 2);
}

}  // namespace flopwatch::test::io_safetensors
