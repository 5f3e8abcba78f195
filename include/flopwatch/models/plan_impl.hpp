#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/models/plan.hpp"  // NOLINT(misc-header-include-cycle)

namespace flopwatch {

namespace detail {

FLOPWATCH_API void upload_synthetic(const AnyBackend& device, void* target, const Feed& feed, Index items,
                                    std::uint64_t seed, int rank) {
  const Index width = feed.value.count() / feed.value.shape[0];
  const DType dtype = feed.value.dtype;
  if (feed.fill == InputFill::counting) {
    const Index together = std::clamp<Index>(65536 / width, 1, items);
    std::vector<std::int64_t> places(to_size(together * width));
    for (std::size_t i = 0; i < places.size(); ++i) places[i] = static_cast<Index>(i) % width;
    const HostTensor chunk = HostTensor({together, width}, places).to(dtype);
    const Index bytes = width * size_of(dtype);
    for (Index item = 0; item < items; item += together)
      device.upload(offset_by(target, item * bytes), chunk.bytes().data(),
                    std::min(together, items - item) * bytes);
    return;
  }
  const auto [low, high] = feed.values;
  Random random(seed, feed.name);
  random.skip(rank * items * width);
  upload_random(device, target, dtype, items * width,
                {feed.fill == InputFill::highest ? high : low, feed.fill == InputFill::lowest ? low : high},
                random);
}

}  // namespace detail

FLOPWATCH_API Plan::Plan(std::shared_ptr<detail::State> state, detail::Lowered lowered,
                         detail::Verdicts verdicts, std::uint64_t seed, int rank)
    : executable_(std::move(state), std::exchange(lowered.program, {})),
      ends_(std::move(lowered)),
      verdicts_(std::move(verdicts)) {
  for (const detail::Feed& feed : ends_.feeds)
    detail::upload_synthetic(device(), executable_.address(feed.value.slot), feed, feed.value.shape[0], seed,
                             rank);
  device().synchronize();
  executable_.capture_step(device(), verdicts_.warnings);
}

FLOPWATCH_API void Plan::set(std::string_view name, const HostTensor& tensor) {
  const detail::Feed& feed = find(name);
  detail::require_file_tensor(tensor, {feed.name, feed.value.shape}, feed.value.dtype);
  detail::require_in_range(feed, tensor);
  detail::upload(device(), executable_.address(feed.value.slot), tensor.to(feed.value.dtype));
}

FLOPWATCH_API std::vector<ProfileRow> Plan::profile(Index steps) {
  if (steps > 0) executable_.refresh();
  std::vector<ProfileRow> rows = executable_.profile(device(), steps);
  for (Index step = 0; step < steps; ++step) count_step();
  return rows;
}

}  // namespace flopwatch
