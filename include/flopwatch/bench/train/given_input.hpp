#pragma once

// A user's batch, as a file holds it, made ready for a plan.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/ranks.hpp"
#include "flopwatch/models/plan.hpp"

namespace flopwatch::detail {

inline const HostTensor& given_tensor(const NamedTensors& input, const std::string& name) {
  if (const auto found = input.find(name); found != input.end()) return found->second;
  std::vector<std::string> names;
  for (const auto& entry : input) {
    if (names.size() < 5) names.push_back(in_quotes(entry.first));
  }
  bad_input("the input has no tensor ", in_quotes(name), "; it holds ",
            input.empty() ? "nothing" : join(names, ", "), input.size() > 5 ? " and more" : "");
}

/// That of each rank.
inline Index given_batch(const Network& network, const NamedTensors& input, std::optional<Index> asked,
                         int ranks) {
  if (network.inputs().empty()) bad_input("the network has no input");
  const std::string& name = network.inputs().front().name;
  const Shape& item = network.inputs().front().shape;
  const Shape& shape = given_tensor(input, name).shape();
  if (shape.empty() || shape[0] == 0)
    bad_input("the input's ", in_quotes(name), " has the shape ", format_shape(shape), ", which is no batch");
  if (!item.empty() && shape.size() == item.size() && element_count(item) > 1) {
    bad_input("the input's ", in_quotes(name), " has the shape ", format_shape(shape),
              ", which has only the axes of one item; put a batch axis in front");
  }
  if (shape[0] % ranks != 0) bad_input(ranks, " ranks cannot share the input's ", shape[0], " items evenly");
  if (asked.value_or(shape[0] / ranks) != shape[0] / ranks) {
    bad_input("the batch is ", asked.value_or(0), ", but the input holds ", shape[0], " items",
              ranks > 1 ? concat(" for ", ranks, " ranks") : "", "; leave the batch unset");
  }
  return shape[0] / ranks;
}

/// Throws, naming the tensor, unless `input` holds what each feed needs. Gives those tensors, channels last.
inline NamedTensors arrange_input(const std::vector<Feed>& feeds, const NamedTensors& input) {
  NamedTensors arranged;
  for (const Feed& feed : feeds) {
    if (feed.fill != InputFill::random && !input.contains(feed.name)) continue;
    HostTensor tensor = given_tensor(input, feed.name);
    const Parameter layout = activation_layout(feed.name, feed.value.shape);
    // One value per item comes as [batch] or as [batch, 1].
    const Index batch = layout.shape[0];
    if (feed.value.count() == batch && (tensor.shape() == Shape{batch} || tensor.shape() == Shape{batch, 1}))
      tensor.reshape(layout.shape);
    in_context([] { return "the input does not fit"; },
               [&] {
                 require_file_tensor(tensor, layout, feed.value.dtype);
                 require_in_range(feed, tensor);
               });
    arranged[feed.name] = from_file_layout(std::move(tensor), layout);
  }
  return arranged;
}

/// The same for one rank's items of an input that holds those of all.
inline NamedTensors arrange_input(std::vector<Feed> feeds, const NamedTensors& input, const Ranks& ranks) {
  for (Feed& feed : feeds) feed.value.shape[0] *= ranks.size();
  NamedTensors arranged = arrange_input(feeds, input);
  for (auto& [name, tensor] : arranged) {
    Shape shape = tensor.shape();
    shape[0] /= ranks.size();
    HostTensor own(tensor.dtype(), shape);
    std::ranges::copy(tensor.bytes().subspan(own.bytes().size() * to_size(ranks.rank()), own.bytes().size()),
                      own.bytes().begin());
    tensor = std::move(own);
  }
  return arranged;
}

/// The items of all ranks, rank after rank.
inline HostTensor gather_items(const Ranks& ranks, HostTensor own) {
  if (ranks.size() == 1) return own;
  Shape shape = own.shape();
  shape[0] *= ranks.size();
  HostTensor all(own.dtype(), shape);
  RanksParts(ranks).group->gather(own.bytes().data(), all.bytes().data(), std::ssize(own.bytes()));
  return all;
}

}  // namespace flopwatch::detail
