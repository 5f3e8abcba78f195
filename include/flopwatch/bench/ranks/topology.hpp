#pragma once

// The ranks of a run, and which of them share a device.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "flopwatch/core/agreement.hpp"
#include "flopwatch/core/warnings.hpp"
#include "flopwatch/models/communicator.hpp"

namespace flopwatch::detail {

class Topology {
 public:
  /// Every rank must make one.
  Topology(Ranks ranks, AnyBackend device) : ranks_(std::move(ranks)), device_(std::move(device)) {
    if (is_alone()) return;
    const DeviceInfo info = device_.info();
    // The CPUs of a host count as one device, since they share its memory and its sensor.
    const std::vector<std::string> devices = gather_text(
        ranks_,
        concat(host(), ' ',
               is_on_host(info) ? "cpu"
                                : concat(info.backend, ' ',
                                         info.pci_address.empty() ? concat(info.number) : info.pci_address)));
    const std::string& own = devices[to_size(ranks_.rank())];
    sharers_ = std::ranges::count(devices, own);
    leads_device_ = std::ranges::find(devices, own) - devices.begin() == ranks_.rank();
    communicator_ = std::make_shared<Communicator>(device_, ranks_);
  }

  [[nodiscard]] const Ranks& ranks() const { return ranks_; }
  [[nodiscard]] bool is_alone() const { return ranks_.size() == 1; }
  /// Null for a process alone.
  [[nodiscard]] Communicator* communicator() const { return communicator_.get(); }

  [[nodiscard]] bool shares_gpu() const { return sharers_ > 1 && !is_on_host(device_.info()); }
  [[nodiscard]] bool leads_device() const { return leads_device_; }
  [[nodiscard]] bool leads_host() const { return ranks_.local_rank() == 0; }

  /// Only for several ranks.
  [[nodiscard]] const RankPlacement& placement() const { return RanksParts(ranks_).group->placement(); }
  [[nodiscard]] int host() const { return placement().hosts[to_size(ranks_.rank())]; }

  /// The device, with no more free than this rank's share of what is free now.
  [[nodiscard]] AnyBackend own_share() const {
    const std::optional<Index> free = sharers_ > 1 ? device_.free_bytes() : std::nullopt;
    return free ? with_free_bytes(device_, *free / sharers_) : device_;
  }

  /// Where the launch does not give each rank a fair device. Every rank must call it.
  void add_warnings(Warnings& warnings) const {
    const DeviceInfo info = device_.info();
    const std::vector<double> all_threads = gather(ranks_, info.threads.value_or(1));
    if (!is_on_host(info)) {
      if (shares_gpu())
        warnings.add(
            WarningCode::oversubscribed,
            concat(sharers_,
                   " ranks share one GPU, so this does not show how GPUs scale; start one for each"));
      return;
    }
    double threads = 0;
    for (std::size_t rank = 0; rank < all_threads.size(); ++rank)
      threads += placement().hosts[rank] == host() ? all_threads[rank] : 0;
    const auto cpus = static_cast<double>(placement().host_cpus.size());
    if (cpus > 0 && threads > cpus) {
      warnings.add(WarningCode::oversubscribed, concat("the ranks of a host have ", threads, " threads on ",
                                                       cpus, " CPUs, so they take turns; start fewer"));
    } else if (const unsigned online = std::thread::hardware_concurrency(); cpus > 0 && 2 * cpus < online) {
      warnings.add(WarningCode::unused_cpus,
                   concat("the ranks of a host may use ", cpus, " of its ", online,
                          " CPUs; for all of them, pass --bind-to none or --map-by socket to mpirun"));
    }
  }

 private:
  Ranks ranks_;
  AnyBackend device_;
  Index sharers_ = 1;
  bool leads_device_ = true;
  std::shared_ptr<Communicator> communicator_;
};

}  // namespace flopwatch::detail
