// Bytes become text in one place, for whole files and for logs.

#include "flopwatch/io/text_file.hpp"
#include "flopwatch/replay/readers/line_reader.hpp"
#include "flopwatch/replay/readers/source_reader.hpp"

#include <cstddef>
#include <istream>
#include <sstream>
#include <streambuf>
#include <string>
#include <string_view>
#include <utility>

#include "flopwatch/estimate/device_files.hpp"
#include "io/workloads.hpp"
#include "support/scratch.hpp"

namespace flopwatch::test::text_file_test {

using namespace workloads;

template <class Unit>
std::string little_endian(std::basic_string_view<Unit> text) {
  std::string bytes;
  for (const Unit unit : text) {
    for (std::size_t byte = 0; byte < sizeof(Unit); ++byte) bytes += static_cast<char>(unit >> (8 * byte));
  }
  return bytes;
}

std::string text_of(const std::string& bytes) {
  std::istringstream stream(bytes);
  return detail::read_text(stream, 1'000'000);
}

/// Gives `start` and then `line` without end, and cannot seek.
class EndlessPipe : public std::streambuf {
 public:
  EndlessPipe(std::string start, std::string line) : next_(std::move(start)), line_(std::move(line)) {}

  [[nodiscard]] std::size_t given_bytes() const { return given_bytes_; }

 private:
  int_type underflow() override {
    if (given_bytes_ > 0) next_ = line_;
    given_bytes_ += next_.size();
    setg(next_.data(), next_.data(), next_.data() + next_.size());
    return traits_type::to_int_type(next_.front());
  }

  std::string next_;
  std::string line_;
  std::size_t given_bytes_ = 0;
};

TEST_CASE("every Unicode encoding gives the same text, without its mark") {
  const std::string text = "a\u00e9\u20ac\U0001F600\r\n";
  CHECK(text_of(text) == text);
  CHECK(text_of("\xef\xbb\xbf" + text) == text);
  CHECK(text_of(little_endian<char16_t>(u"\ufeffa\u00e9\u20ac\U0001F600\r\n")) == text);
  CHECK(text_of(little_endian<char32_t>(U"\ufeffa\u00e9\u20ac\U0001F600\r\n")) == text);
  for (const std::string brief : {"", "1", "12", "123", "1234"}) CHECK(text_of(brief) == brief);
}

TEST_CASE("a file of a mark alone is empty, as PowerShell leaves it when a program prints nothing") {
  CHECK(text_of("\xff\xfe").empty());
  CHECK(text_of("\xef\xbb\xbf").empty());
}

TEST_CASE("a log that PowerShell redirected and a table that Excel saved read like clean ones") {
  CHECK(listed(little_endian<char16_t>(u"\ufeffmatmul 2x3x4\r\n\u2588 50%\r\n")) == Lines{"1 matmul 2x3x4"});
  CHECK(listed("\xef\xbb\xbf\"m\",n,k,name\r\n2,3,4,t\u00eate\r\n") == Lines{"1 matmul 2x3x4"});
}

TEST_CASE("text in a code page is refused with its line and the way out") {
  const Scratch folder;
  folder.write("cards.csv", "name,f32_tflops,bandwidth_gb_per_s\r\nA,1,2\r\nCarte \xe9,3,4\r\n");
  CHECK_THAT(refusal([&] { return read_devices(folder / "cards.csv"); }),
             ContainsSubstring("line 3: the text is neither UTF-8 nor UTF-16"));
  CHECK_THAT(refused("name,m,n,k\nt\xeate,2,3,4\n"), ContainsSubstring("CSV UTF-8"));
  CHECK_THAT(refused("add count=1\n\xb5s\nadd count=2\n"), StartsWith("log:2: the text is neither"));
  CHECK_THAT(refused(little_endian<char16_t>(u"\ufeffadd count=1\n\xdc00\n")), StartsWith("log:2: the text"));
}

TEST_CASE("a workbook or an archive is named as such by every reader") {
  for (const std::string bytes : {"PK\x03\x04\x14", "\xd0\xcf\x11\xe0\xa1", "\x1f\x8b\x08"}) {
    CHECK_THAT(refusal([&] { return text_of(bytes); }), ContainsSubstring("save a workbook as CSV"));
    CHECK_THAT(refused(bytes), ContainsSubstring("unpack an archive"));
  }
}

TEST_CASE("a log that ends inside a character keeps its work") {
  CHECK(listed("matmul 2x3x4\n50% \xe2\x96") == Lines{"1 matmul 2x3x4"});
  CHECK(listed(little_endian<char16_t>(u"\ufeffmatmul 2x3x4\n50% \xd83d")) == Lines{"1 matmul 2x3x4"});
}

TEST_CASE("lines come from a pipe with only a few blocks read ahead") {
  const std::string line = little_endian<char16_t>(u"add count=1\r\n");
  EndlessPipe pipe("\xff\xfe", line);
  std::istream stream(&pipe);
  detail::workload::LineReader lines(stream, nullptr);
  constexpr std::size_t count = 50'000;
  std::size_t right = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (lines.next().value_or(detail::workload::Line{}).text == "add count=1") ++right;
  }
  CHECK(right == count);
  CHECK(pipe.given_bytes() < (count * line.size()) + 300'000);
}

}  // namespace flopwatch::test::text_file_test
