#pragma once

#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/layers/rearrange.hpp"
#include "flopwatch/zoo/images.hpp"

namespace flopwatch {

namespace detail {

class InceptionBuilder {
 public:
  InceptionBuilder(const std::string& name, bool tf, const models::ImageOptions& options)
      : parts_(name, options, {tf ? 1001 : 1000, 299, tf ? 0 : 0.5}), tf_(tf), x_(parts_.image) {}

  Network build() && {
    x_ = branch("Conv2d", {unpadded("1a_3x3", 32, 2), unpadded("2a_3x3", 32, 1), padded("2b_3x3", 64, {3})},
                x_);
    x_ = branch("Conv2d", {padded("3b_1x1", 80), unpadded("4a_3x3", 192, 1)}, halved("maxpool1"));
    x_ = halved("maxpool2");
    add_five_by_five("Mixed_5b.", 32);
    add_five_by_five("Mixed_5c.", 64);
    add_five_by_five("Mixed_5d.", 64);
    at_ = "Mixed_6a.";
    join({branch("branch3x3", {unpadded("", 384, 2)}, x_),
          branch("branch3x3dbl", {padded("1", 64), padded("2", 96, {3}), unpadded("3", 96, 2)}, x_),
          halved("pool")});
    add_seven_by_seven("Mixed_6b.", 128);
    add_seven_by_seven("Mixed_6c.", 160);
    add_seven_by_seven("Mixed_6d.", 160);
    add_seven_by_seven("Mixed_6e.", 192);
    at_ = "Mixed_7a.";
    join(
        {branch("branch3x3", {padded("1", 192), unpadded("2", 320, 2)}, x_),
         branch("branch7x7x3",
                {padded("1", 192), padded("2", 192, {1, 7}), padded("3", 192, {7, 1}), unpadded("4", 192, 2)},
                x_),
         halved("pool")});
    add_forked("Mixed_7b.", false);
    add_forked("Mixed_7c.", tf_);
    Network& net = parts_.net;
    x_ = net.add("dropout", layers::Dropout{parts_.dropout},
                 net.add("avgpool", layers::GlobalAveragePool{}, x_));
    net.add("fc", layers::Linear{parts_.classes}, x_);
    return std::move(net);
  }

 private:
  /// A convolution, with batch norm and ReLU behind it.
  struct Unit {
    std::string suffix;
    layers::Conv conv;
  };

  static Unit padded(const std::string& suffix, Index channels, Size2 kernel = {1}) {
    return {suffix, {channels, kernel, {1}, {kernel.height / 2, kernel.width / 2}}};
  }
  static Unit unpadded(const std::string& suffix, Index channels, Index stride) {
    return {suffix, {channels, {3}, {stride}}};
  }

  Node branch(const std::string& name, const std::vector<Unit>& units, Node x) {
    Network& net = parts_.net;
    for (const Unit& unit : units) {
      const std::string at = concat(at_, name, unit.suffix.empty() ? "" : "_", unit.suffix);
      x = net.add(at + ".bn", layers::BatchNorm{.epsilon = 1e-3, .trains_weight = !tf_},
                  net.add(at + ".conv", unit.conv, x));
      x = net.add(at + ".relu", layers::relu, x);
    }
    return x;
  }

  Node halved(const std::string& name) {
    return parts_.net.add(at_ + name, layers::Pool{Pooling::max, {3}, Size2{2}}, x_);
  }

  Node pool_branch(Index channels, bool maximum = false) {
    const Pooling average = tf_ ? Pooling::average_inside : Pooling::average;
    return branch(
        "branch_pool", {padded("", channels)},
        parts_.net.add(at_ + "pool", layers::Pool{maximum ? Pooling::max : average, {3}, Size2{1}, {1}}, x_));
  }

  void join(const std::vector<Node>& branches) {
    x_ = parts_.net.add(at_ + "concat", layers::Concat{}, branches);
  }

  void add_five_by_five(const std::string& at, Index pooled) {
    at_ = at;
    join({branch("branch1x1", {padded("", 64)}, x_),
          branch("branch5x5", {padded("1", 48), padded("2", 64, {5})}, x_),
          branch("branch3x3dbl", {padded("1", 64), padded("2", 96, {3}), padded("3", 96, {3})}, x_),
          pool_branch(pooled)});
  }

  void add_seven_by_seven(const std::string& at, Index inner) {
    at_ = at;
    join({branch("branch1x1", {padded("", 192)}, x_),
          branch("branch7x7", {padded("1", inner), padded("2", inner, {1, 7}), padded("3", 192, {7, 1})}, x_),
          branch("branch7x7dbl",
                 {padded("1", inner), padded("2", inner, {7, 1}), padded("3", inner, {1, 7}),
                  padded("4", inner, {7, 1}), padded("5", 192, {1, 7})},
                 x_),
          pool_branch(192)});
  }

  void add_forked(const std::string& at, bool maximum) {
    at_ = at;
    const Node direct = branch("branch1x1", {padded("", 320)}, x_);
    const Node single = branch("branch3x3", {padded("1", 384)}, x_);
    const Node twice = branch("branch3x3dbl", {padded("1", 448), padded("2", 384, {3})}, x_);
    join({direct, branch("branch3x3", {padded("2a", 384, {1, 3})}, single),
          branch("branch3x3", {padded("2b", 384, {3, 1})}, single),
          branch("branch3x3dbl", {padded("3a", 384, {1, 3})}, twice),
          branch("branch3x3dbl", {padded("3b", 384, {3, 1})}, twice), pool_branch(192, maximum)});
  }

  ImageNetwork parts_;
  bool tf_;
  Node x_;
  std::string at_;  ///< The block that is being built.
};

}  // namespace detail

namespace models {

/// torchvision's, without the auxiliary head.
FLOPWATCH_API Network inception_v3(const ImageOptions& options = {});

/// That of tf_cnn_benchmarks: batch norm trains no weight, there is no dropout, and the last block takes a
/// maximum.
FLOPWATCH_API Network inception_v3_tf(const ImageOptions& options = {});

}  // namespace models
}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/zoo/inception_impl.hpp"
#endif
