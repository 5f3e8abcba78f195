#pragma once

// Streams the lines of a text as UTF-8, however it was saved.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "flopwatch/core/shape.hpp"
#include "flopwatch/io/utf8_reader.hpp"
#include "flopwatch/replay/readers/definite_error.hpp"
#include "flopwatch/replay/readers/words.hpp"

namespace flopwatch::detail::workload {

inline constexpr std::size_t longest_line = 1'000'000;

inline void require_short_line(std::size_t bytes) {
  if (bytes > longest_line) definitely_bad("the line is longer than the limit of ", longest_line, " bytes");
}

struct Line {
  std::string_view text;  ///< Without colour codes. It lasts until the next line is read.
  bool ended = true;      ///< False for a last line with no line break, which may have been cut short.
};

class LineReader {
 public:
  LineReader(std::istream& stream, const std::atomic<bool>* stop) : stream_(&stream), stop_(stop) {}

  /// Of the line that was read last, or is being read.
  [[nodiscard]] Index number() const { return number_; }

  std::optional<Line> next() {
    if (advances_) ++number_;
    std::size_t end = line_end(0);
    // What follows a carriage return must be seen too.
    while (end + 1 >= text_.size() - start_ && read_block()) end = line_end(end);
    std::string_view rest = std::string_view(text_).substr(start_);
    if (rest.empty()) return std::nullopt;
    const std::string_view text = rest.substr(0, end);
    rest.remove_prefix(end);
    const bool ended = !rest.empty();
    const bool feeds = take(rest, "\r\n") || take(rest, "\n");
    if (!feeds) take(rest, "\r");
    start_ = text_.size() - rest.size();
    // Among line feeds, a lone carriage return is a progress bar's, and an editor counts no line for it.
    advances_ = feeds || !has_feeds_;
    return Line{plain(text), ended};
  }

 private:
  [[nodiscard]] std::size_t line_end(std::size_t from) const {
    const std::string_view rest = std::string_view(text_).substr(start_);
    const std::size_t feed = has_feeds_ ? std::min(rest.find('\n', from), rest.size()) : rest.size();
    const std::size_t end = std::min(rest.substr(0, feed).find('\r', from), feed);
    require_short_line(end);
    return end;
  }

  bool read_block() {
    if (stop_ != nullptr && stop_->load()) throw_error(ErrorKind::stopped, {"interrupted"});
    if (!reader_) reader_ = std::make_unique<Utf8Reader>(*stream_);
    text_.erase(0, start_);
    start_ = 0;
    const std::size_t held = text_.size();
    if (!reader_->append_to(text_)) {
      if (!reader_->is_cut_short()) reader_->require_decoded();
      return false;
    }
    has_feeds_ = has_feeds_ || text_.find('\n', held) != std::string::npos;
    return true;
  }

  std::string_view plain(std::string_view text) {
    while (take(text, "\xef\xbb\xbf")) continue;  // Files that were joined have one in the middle.
    if (!contains(text, "\x1b")) return text;
    uncoloured_.clear();
    while (!text.empty()) {
      uncoloured_ += take_until(text, "\x1b");
      if (!take(text, "[") && !take(text, "(")) continue;
      const auto* const last = std::ranges::find_if(text, [](char one) { return one >= '@' && one <= '~'; });
      text.remove_prefix(std::min(to_size(last - text.begin()) + 1, text.size()));
    }
    return uncoloured_;
  }

  std::istream* stream_;
  const std::atomic<bool>* stop_;
  std::unique_ptr<Utf8Reader> reader_;  ///< Made by the first read, whose errors belong to line 1.
  std::string text_;
  std::size_t start_ = 0;
  std::string uncoloured_;
  Index number_ = 0;
  bool advances_ = true;
  bool has_feeds_ = false;
};

}  // namespace flopwatch::detail::workload
