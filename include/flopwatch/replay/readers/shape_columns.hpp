#pragma once

// The columns of a table of shapes, by the names that people give them.

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/replay/readers/words.hpp"

namespace flopwatch::detail::workload {

/// In lower case, with letters and digits alone: "Time (ms)" is "timems".
inline std::string heading_key(std::string_view heading) {
  std::string key = lower_case(heading);
  for (const std::string_view micro : {"\xc2\xb5", "\xce\xbc"}) {
    if (const std::size_t at = key.find(micro); at != std::string::npos) key.replace(at, micro.size(), "u");
  }
  std::erase_if(key, [](char character) { return !is_lower(character) && !is_digit(character); });
  return key;
}

/// Each entry starts with the name that the code uses, and goes on with the others.
inline constexpr std::array<std::string_view, 9> shared_columns{"dtype type datatype precision",
                                                                "count calls repeats occurrences",
                                                                "bias",
                                                                "seconds times timesec timeseconds",
                                                                "ms timems timemsec milliseconds",
                                                                "us timeus timeusec microseconds",
                                                                "time",
                                                                "name layer label",
                                                                "op kind operation"};
inline constexpr std::array<std::string_view, 10> matmul_columns{"m sizem",
                                                                 "n sizen",
                                                                 "k sizek",
                                                                 "batch b batchcount batchsize",
                                                                 "transa transposea atranspose ta at",
                                                                 "transb transposeb btranspose tb bt",
                                                                 "lda",
                                                                 "ldb",
                                                                 "ldc",
                                                                 "sparsity"};
inline constexpr std::array<std::string_view, 25> conv_columns{
    "batch n mb batchsize b",
    "inchannels c ic cin inc inputchannels channels",
    "outchannels k oc cout outc outputchannels filters",
    "input inputsize imagesize size",
    "inputh h ih inh height inputheight",
    "inputw w iw inw width inputwidth",
    "kernel kernelsize kernelshape filter filtersize",
    "kernelh r kh y fh filh filterh kernelheight filterheight",
    "kernelw s kw x fw filw filterw kernelwidth filterwidth",
    "stride strides",
    "strideh sh u hstride convstrideh strideheight verticalstride",
    "stridew sw v wstride convstridew stridewidth horizontalstride",
    "padding pad pads",
    "paddingh padh ph padheight paddingheight",
    "paddingw padw pw padwidth paddingwidth",
    "dilation dilations",
    "dilationh",
    "dilationw",
    "outputh oh outh outputheight",
    "outputw ow outw outputwidth",
    "groups g group groupcount",
    "pass direction dir",
    "depth d id ind inputdepth",
    "kerneld t kd fild",
    "transposed"};

inline bool is_column_name(std::string_view key) {
  const auto has_key = [&](std::string_view names) { return is_one_of(key, names); };
  return std::ranges::any_of(shared_columns, has_key) || std::ranges::any_of(matmul_columns, has_key) ||
         std::ranges::any_of(conv_columns, has_key);
}

/// The key of a heading that has a remark in brackets: "W (pixels)" is "w", "H (output)" is "outputh", and
/// "S (stride)" is "stride". A unit stays, since "Input (MB)" is not the input's size.
inline std::string key_with_remark(std::string_view heading, std::size_t bracket) {
  const std::string name = heading_key(heading.substr(0, bracket));
  const std::string remark = heading_key(heading.substr(bracket));
  if (remark.empty() || is_one_of(remark, "s sec ms msec us usec ns b kb mb gb kib mib gib bytes k m"))
    return concat(name, '(', remark, ')');
  const bool is_time = is_one_of(name, shared_columns[3]) || is_one_of(name, shared_columns[4]) ||
                       is_one_of(name, shared_columns[5]);
  if (is_time && (contains(remark, "total") || is_one_of(remark, "sum cumulative")))
    return concat(name, '(', remark, ')');
  if (is_column_name(remark + name)) return remark + name;
  return name.size() == 1 && is_one_of(remark, "stride pad padding dilation kernel kernelsize groups")
             ? remark
             : name;
}

/// A key for each heading. One with a remark counts only if no plain one means the same.
inline std::vector<std::string> column_keys(const std::vector<std::string>& headings) {
  std::vector<std::string> plain;
  for (std::string_view heading : headings) {
    // hipblaslt-bench numbers its solutions: "[0]:transA".
    if (heading.starts_with('[') && contains(heading, "]:")) take_until(heading, ":");
    plain.push_back(heading_key(heading));
  }
  std::vector<std::string> keys = plain;
  for (std::size_t column = 0; column < headings.size(); ++column) {
    const std::size_t bracket = headings[column].find_first_of("([");
    if (bracket == 0 || bracket == std::string::npos || is_column_name(plain[column])) continue;
    const std::string key = key_with_remark(headings[column], bracket);
    if (key != "time" && std::ranges::count(plain, key) == 0) keys[column] = key;
  }
  return keys;
}

/// Where the columns of one kind of op stand.
class ShapeColumns {
 public:
  ShapeColumns() = default;

  /// A heading in the list `yielding` counts only if no other means the same.
  template <std::size_t Count>
  ShapeColumns(const std::vector<std::string>& keys, const std::array<std::string_view, Count>& own,
               std::string_view yielding = {}) {
    for (const std::string_view names : own) find(keys, names, yielding);
    for (const std::string_view names : shared_columns) find(keys, names, "name layer label time");
  }

  [[nodiscard]] std::optional<std::size_t> place(std::string_view name) const {
    const auto found = places_.find(name);
    return found == places_.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] bool has(std::string_view name) const { return places_.contains(name); }

  [[nodiscard]] bool uses(std::size_t column) const {
    return std::ranges::any_of(places_, [&](const auto& entry) { return entry.second == column; });
  }

  void require_clear() const {
    if (!clash_.empty()) bad_input(clash_);
  }

 private:
  void find(const std::vector<std::string>& keys, std::string_view names, std::string_view yielding) {
    const std::string_view name = first_word(names);
    for (std::size_t column = 0; column < keys.size(); ++column) {
      if (!is_one_of(keys[column], names)) continue;
      const auto [entry, is_new] = places_.emplace(name, column);
      if (is_new || is_one_of(keys[column], yielding)) continue;
      if (!is_one_of(keys[entry->second], yielding))
        clash_ =
            concat("the columns ", keys[entry->second], " and ", keys[column], " mean the same; keep one");
      entry->second = column;
    }
  }

  std::map<std::string_view, std::size_t> places_;
  std::string clash_;
};

/// Refuses a remark which says that the cells are not what their column takes, as in "Size (output)".
inline void require_harmless_remarks(const std::vector<std::string>& headings, const ShapeColumns& columns) {
  // Some columns, and how such a remark on them starts.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> harmful{
      {{"m n k batch count inchannels outchannels input inputh inputw",
        "thousand inthousand million inmillion billion inbillion x10 1000 000 log2 log10"},
       {"inchannels outchannels", "pergroup"},
       {"input inputh inputw", "out"},
       {"padding paddingh paddingw", "total sum"},
       {"dilation dilationh dilationw", "0 zerobased from0"}}};
  for (const auto& [names, starts] : harmful) {
    for (const std::string_view name : split(names, " ")) {
      const std::optional<std::size_t> column = columns.place(name);
      if (!column) continue;
      const std::string_view heading = headings[*column];
      const std::string remark =
          heading_key(heading.substr(std::min(heading.find_first_of("(["), heading.size())));
      if (std::ranges::any_of(split(starts, " "),
                              [&](std::string_view start) { return remark.starts_with(start); }))
        bad_input("the remark in ", in_quotes(heading),
                  " changes what its cells mean; convert them, and take the remark off");
    }
  }
}

/// Refuses the names that conventions disagree on.
inline void require_clear_conv_keys(const std::vector<std::string>& keys, const ShapeColumns& columns) {
  const auto has = [&](std::string_view key) { return std::ranges::find(keys, key) != keys.end(); };
  if ((has("p") || has("q")) && !columns.has("padding") && !columns.has("paddingh"))
    bad_input("p and q could be the padding or the output; write pad_h and pad_w, or oh and ow");
  if (has("dh") || has("dw"))
    bad_input("dh and dw could count from 0 or 1; write dilation_h and dilation_w, where 1 is dense");
  if (has("d") && !has("t") && !has("kd"))
    bad_input("without t, d could be the depth or the dilation; write depth or dilation");
  if (has("s") && !has("r"))
    bad_input("without r, s could be the stride or the kernel's width; write stride or kw");
}

}  // namespace flopwatch::detail::workload
