#pragma once

// Runs a program's transfers, and keeps the time that the device's queue spends on them.

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "flopwatch/device/staged_exchange.hpp"
#include "flopwatch/layers/between_ranks.hpp"

namespace flopwatch::detail {

/// It must outlive the programs that it is bound to.
class Communicator {
 public:
  Communicator(AnyBackend device, Ranks ranks)
      : device_(std::move(device)), ranks_(std::move(ranks)), exchange_(exchange_for(device_, ranks_)) {}
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() = default;

  [[nodiscard]] const Ranks& ranks() const { return ranks_; }
  [[nodiscard]] Exchange& exchange() const { return *exchange_; }

  /// Gives each transfer its kernel.
  void bind(Program& program) {
    for (Call& call : program.calls) {
      if (!is_transfer(call)) continue;
      const auto run = [this, op = *call.op.as<Transfer>()](const Arguments& at) {
        timed([&] { carry_out(op, at); });
      };
      call.kernel = std::make_shared<const Kernel>(Kernel{exchange_->name(), run});
    }
  }

  /// Lets the means that have begun get on after this call. A GPU's host is free for that anyway.
  void advance_after(Call& call) {
    if (!is_on_host(device_.info())) return;
    Kernel kernel = *call.kernel;
    kernel.run = [this, inner = call.kernel](const Arguments& at) {
      inner->run(at);
      timed([&] { exchange_->advance(); });
    };
    call.kernel = std::make_shared<const Kernel>(std::move(kernel));
  }

  /// From now on a step runs as if this rank were alone.
  void cut() { is_cut_ = true; }

  /// Those spent on transfers, and on waiting for other ranks in them, since the last call.
  double take_seconds() {
    add_up();
    return std::exchange(seconds_, 0);
  }

 private:
  template <class Work>
  void timed(const Work& work) {
    if (is_cut_) return;
    constexpr std::size_t most_events = 8192;
    if (used_ == most_events) add_up();
    while (events_.size() < used_ + 2) events_.push_back(device_.make_event());
    device_.record(events_[used_]);
    work();
    device_.record(events_[used_ + 1]);
    used_ += 2;
  }

  void add_up() {
    for (std::size_t i = 0; i < used_; i += 2)
      seconds_ += device_.seconds_between(events_[i], events_[i + 1]);
    used_ = 0;
  }

  void carry_out(const Transfer& op, const Arguments& at) const {
    const DType dtype = op.dtype.value_or(DType::f32);
    const Index bytes = op.count * size_of(dtype);
    void* const data = at.pointers[0];
    switch (op.way) {
      case Transfer::Way::sum: exchange_->sum(data, at.pointers[1], op.count, dtype); break;
      case Transfer::Way::broadcast: exchange_->broadcast(data, bytes, op.peer); break;
      case Transfer::Way::send: exchange_->send(data, bytes, op.peer); break;
      case Transfer::Way::receive: exchange_->receive(data, bytes, op.peer); break;
      case Transfer::Way::begin_mean: exchange_->begin_mean(data, op.count, dtype); break;
      case Transfer::Way::finish_means: exchange_->finish_means(); break;
    }
  }

  AnyBackend device_;
  Ranks ranks_;
  std::shared_ptr<Exchange> exchange_;
  std::vector<AnyBackend::Event> events_;
  std::size_t used_ = 0;
  double seconds_ = 0;
  bool is_cut_ = false;
};

}  // namespace flopwatch::detail
