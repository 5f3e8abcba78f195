#pragma once

// The exchange of a device's memory through copies on the host.

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "flopwatch/core/ranks.hpp"
#include "flopwatch/device/any_backend.hpp"

namespace flopwatch::detail {

class StagedExchange final : public Exchange {
 public:
  StagedExchange(AnyBackend device, std::shared_ptr<Group> group)
      : device_(std::move(device)), group_(std::move(group)) {}

  [[nodiscard]] std::string name() const override { return group_->name() + " through the host"; }
  [[nodiscard]] std::map<std::string, std::string> libraries() const override { return group_->libraries(); }

  void sum(const void* own, void* total, Index count, DType dtype) override {
    const Index bytes = count * size_of(dtype);
    group_->sum(fetched(outgoing_, own, bytes), room(incoming_, bytes), count, dtype);
    device_.upload(total, incoming_.data(), bytes);
  }

  void require_gather(Index bytes_each) const override { group_->require_gather(bytes_each); }

  void gather(const void* own, void* all, Index bytes_each) override {
    const Index bytes = bytes_each * std::ssize(group_->placement().hosts);
    group_->gather(fetched(outgoing_, own, bytes_each), room(incoming_, bytes), bytes_each);
    device_.upload(all, incoming_.data(), bytes);
  }

  void broadcast(void* data, Index bytes, int root) override {
    const bool is_root = group_->placement().rank == root;
    group_->broadcast(is_root ? fetched(outgoing_, data, bytes) : room(incoming_, bytes), bytes, root);
    if (!is_root) device_.upload(data, incoming_.data(), bytes);
  }

  void send(const void* data, Index bytes, int to) override {
    group_->send(fetched(outgoing_, data, bytes), bytes, to);
  }

  void receive(void* data, Index bytes, int from) override {
    group_->receive(room(incoming_, bytes), bytes, from);
    device_.upload(data, incoming_.data(), bytes);
  }

  /// The work that leads up to these values is still in the device's queue. So this is when the host has time
  /// for the mean before them.
  void begin_mean(void* data, Index count, DType dtype) override {
    group_->finish_means();
    if (begun_ == means_.size()) means_.emplace_back();
    Mean& mean = means_[begun_++];
    mean.target = data;
    mean.bytes = count * size_of(dtype);
    group_->begin_mean(fetched(mean.copy, data, mean.bytes), count, dtype);
  }

  void finish_means() override {
    group_->finish_means();
    for (std::size_t i = 0; i < begun_; ++i)
      device_.upload(means_[i].target, means_[i].copy.data(), means_[i].bytes);
    begun_ = 0;
  }

 private:
  using Buffer = std::vector<std::byte>;

  struct Mean {
    void* target = nullptr;
    Index bytes = 0;
    Buffer copy;
  };

  static void* room(Buffer& buffer, Index bytes) {
    if (std::ssize(buffer) < bytes) buffer.resize(to_size(bytes));
    return buffer.data();
  }

  void* fetched(Buffer& buffer, const void* source, Index bytes) const {
    device_.download(room(buffer, bytes), source, bytes);
    return buffer.data();
  }

  AnyBackend device_;
  std::shared_ptr<Group> group_;
  Buffer outgoing_;
  Buffer incoming_;
  std::deque<Mean> means_;
  std::size_t begun_ = 0;
};

/// Whether the backend's addresses are the host's.

/// The shortest way for that device's memory.
inline std::shared_ptr<Exchange> exchange_for(const AnyBackend& device, const Ranks& ranks) {
  const RanksParts parts(ranks);
  if (is_on_host(device.info())) return parts.group;
  return parts.direct ? parts.direct : std::make_shared<StagedExchange>(device, parts.group);
}

}  // namespace flopwatch::detail
