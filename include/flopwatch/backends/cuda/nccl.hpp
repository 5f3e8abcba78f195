#pragma once

// The exchange between NVIDIA GPUs through NCCL. This file is plain C++.

#include <nccl.h>

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/backends/cuda_device.hpp"
#include "flopwatch/core/agreement.hpp"
#include "flopwatch/core/kernel_type.hpp"

namespace flopwatch {

namespace detail::cuda {

/// Means go on a stream of their own, so that they run beside the backward pass. All else is in the device's.
class NcclExchange final : public Exchange {
 public:
  NcclExchange(CudaDevice device, const Ranks& ranks)
      : device_(std::move(device)),
        beside_({.device = device_.ordinal()}),
        ready_(device_.make_event()),
        finished_(device_.make_event()),
        group_(RanksParts(ranks).group) {
    ncclUniqueId id{};
    on_every_rank(ranks, [&] {
      if (ranks.rank() == 0) done(ncclGetUniqueId(&id), "ncclGetUniqueId");
    });
    group_->broadcast(&id, sizeof id, 0);
    const Scope scope(device_.ordinal());
    done(ncclCommInitRank(&communicator_, ranks.size(), id, ranks.rank()), "ncclCommInitRank");
  }
  NcclExchange(const NcclExchange&) = delete;
  NcclExchange& operator=(const NcclExchange&) = delete;
  /// An orderly end would wait for ranks that may have failed. A run has waited for its own work by now.
  ~NcclExchange() override { ncclCommAbort(communicator_); }

  [[nodiscard]] std::string name() const override { return "NCCL"; }

  [[nodiscard]] std::map<std::string, std::string> libraries() const override {
    int version = 0;
    done(ncclGetVersion(&version), "ncclGetVersion");
    std::map<std::string, std::string> all = group_->libraries();
    all["NCCL"] = concat(version / 10000, '.', version / 100 % 100, '.', version % 100);
    return all;
  }

  void sum(const void* own, void* total, Index count, DType dtype) override {
    const Scope scope(device_.ordinal());
    done(ncclAllReduce(own, total, to_size(count), type_of(dtype), ncclSum, communicator_, device_.stream()),
         "ncclAllReduce");
  }

  void gather(const void* own, void* all, Index bytes_each) override {
    const Scope scope(device_.ordinal());
    done(ncclAllGather(own, all, to_size(bytes_each), ncclUint8, communicator_, device_.stream()),
         "ncclAllGather");
  }

  void broadcast(void* data, Index bytes, int root) override {
    const Scope scope(device_.ordinal());
    done(ncclBroadcast(data, data, to_size(bytes), ncclUint8, root, communicator_, device_.stream()),
         "ncclBroadcast");
  }

  void send(const void* data, Index bytes, int to) override {
    const Scope scope(device_.ordinal());
    done(ncclSend(data, to_size(bytes), ncclUint8, to, communicator_, device_.stream()), "ncclSend");
  }

  void receive(void* data, Index bytes, int from) override {
    const Scope scope(device_.ordinal());
    done(ncclRecv(data, to_size(bytes), ncclUint8, from, communicator_, device_.stream()), "ncclRecv");
  }

  void begin_mean(void* data, Index count, DType dtype) override {
    const Scope scope(device_.ordinal());
    follow(device_, ready_, beside_);
    done(ncclAllReduce(data, data, to_size(count), type_of(dtype), ncclAvg, communicator_, beside_.stream()),
         "ncclAllReduce");
  }

  void finish_means() override {
    const Scope scope(device_.ordinal());
    follow(beside_, finished_, device_);
  }

 private:
  using Scope = gpu::DeviceScope<Runtime>;

  static ncclDataType_t type_of(DType dtype) {
    return dtype == DType::f64 ? ncclFloat64 : by_kernel_type(dtype, ncclFloat32, ncclFloat16, ncclBfloat16);
  }

  /// What `later` gets from now on waits for what `earlier` has got so far.
  static void follow(const CudaDevice& earlier, CudaDevice::Event& event, const CudaDevice& later) {
    earlier.record(event);
    require(cudaStreamWaitEvent(later.stream(), event.get(), 0), "cudaStreamWaitEvent");
  }

  void done(ncclResult_t status, std::string_view call) const {
    if (status != ncclSuccess)
      cannot_run(call, " failed: ", ncclGetErrorString(status), "; NCCL_DEBUG=WARN says more");
    ++group_->beats;
  }

  CudaDevice device_;
  CudaDevice beside_;
  CudaDevice::Event ready_;
  CudaDevice::Event finished_;
  std::shared_ptr<Group> group_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace detail::cuda

/// The same ranks, which exchange the memory of `device` through NCCL. Every rank must call it. NCCL needs a
/// GPU for each rank: if two share one, or this process is alone, it gives `ranks` as they are.
[[nodiscard]] inline Ranks with_nccl(const Ranks& ranks, const CudaDevice& device) {
  const std::shared_ptr<detail::Group> group = detail::RanksParts(ranks).group;
  if (!group) return ranks;
  const std::vector<std::string> gpus =
      detail::gather_text(ranks, detail::concat(group->placement().hosts[detail::to_size(ranks.rank())], ' ',
                                                device.info().pci_address));
  if (std::set(gpus.begin(), gpus.end()).size() < gpus.size()) return ranks;
  return Ranks(group, std::make_shared<detail::cuda::NcclExchange>(device, ranks));
}

}  // namespace flopwatch
