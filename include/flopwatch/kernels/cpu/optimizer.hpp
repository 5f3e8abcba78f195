#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>

#include "flopwatch/device/kernel.hpp"
#include "flopwatch/kernels/cpu/simd.hpp"
#include "flopwatch/ops/adam.hpp"
#include "flopwatch/ops/loss_scale.hpp"
#include "flopwatch/ops/sgd.hpp"

namespace flopwatch::detail::cpu {

FLOPWATCH_BEGIN_VECTOR_CODE

inline void update(const Sgd& op, const Arguments& arguments, float unscale, int threads) {
  const float* const gradient = arguments.get<float>("gradient");
  auto* const parameters = arguments.get<float>("parameters");
  auto* const velocity = arguments.get<float>("velocity");
  const float rate = *arguments.get<float>("learning_rate");
  const auto decay = static_cast<float>(op.weight_decay);
  const auto momentum = static_cast<float>(op.momentum);
  for_chunks(threads, op.count, [=](Index first, Index count) {
    if (velocity == nullptr) {
      FLOPWATCH_SIMD
      for (Index i = first; i < first + count; ++i)
        parameters[i] -= rate * ((unscale * gradient[i]) + (decay * parameters[i]));
      return;
    }
    FLOPWATCH_SIMD
    for (Index i = first; i < first + count; ++i) {
      velocity[i] = (momentum * velocity[i]) + (unscale * gradient[i]) + (decay * parameters[i]);
      parameters[i] -= rate * velocity[i];
    }
  });
}

inline void update(const Adam& op, const Arguments& arguments, float unscale, int threads) {
  const float* const gradient = arguments.get<float>("gradient");
  auto* const parameters = arguments.get<float>("parameters");
  auto* const m = arguments.get<float>("first_moment");
  auto* const v = arguments.get<float>("second_moment");
  const auto steps = static_cast<double>(++*arguments.get<std::int64_t>("steps"));
  const auto rate = static_cast<float>(*arguments.get<float>("learning_rate") / adam_bias(op.beta1, steps));
  const auto unbias = static_cast<float>(1 / adam_bias(op.beta2, steps));
  const auto m_kept = static_cast<float>(op.beta1);
  const auto m_weight = static_cast<float>(1 - op.beta1);
  const auto v_kept = static_cast<float>(op.beta2);
  const auto v_weight = static_cast<float>(1 - op.beta2);
  const auto decay = static_cast<float>(op.decoupled ? 0 : op.weight_decay);
  const auto shrink =
      static_cast<float>(op.decoupled ? op.weight_decay * *arguments.get<float>("learning_rate") : 0);
  const auto epsilon = static_cast<float>(op.epsilon);
  for_chunks(threads, op.count, [=](Index first, Index count) {
    std::array<float, chunk_elements> storage;  // NOLINT(*-member-init): written before it is read
    float* const roots = storage.data();
    FLOPWATCH_SIMD
    for (Index i = first; i < first + count; ++i) {
      const float g = (unscale * gradient[i]) + (decay * parameters[i]);
      // Not v + weight x (g x g - v), which loses a small g when a beta is small.
      m[i] = (m_kept * m[i]) + (m_weight * g);
      v[i] = (v_kept * v[i]) + (v_weight * g * g);
      roots[i - first] = v[i] * unbias;
    }
    square_roots(roots, count);
    FLOPWATCH_SIMD
    for (Index i = first; i < first + count; ++i)
      parameters[i] -= (shrink * parameters[i]) + (rate * m[i] / (roots[i - first] + epsilon));
  });
}

template <class Update>
Kernel update_kernel(const Update& op, int threads) {
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            const float unscale = op.scaled ? *arguments.get<float>("unscale") : 1;
            if (unscale != 0) update(op, arguments, unscale, threads);
          }};
}

template <std::same_as<Sgd> D>
Kernel make_kernel(const D& op, int threads) {
  return update_kernel(op, threads);
}
template <std::same_as<Adam> D>
Kernel make_kernel(const D& op, int threads) {
  return update_kernel(op, threads);
}

inline bool is_finite_throughout(const float* values, Index elements, int threads) {
  std::atomic<bool> finite = true;
  for_chunks(threads, elements, [&](Index first, Index count) {
    // Adding 1 to an exponent of all ones carries into the sign bit.
    std::array<std::uint32_t, chunk_elements / 32> storage{};
    std::uint32_t* const carries = storage.data();
    for (Index at = first; at < first + count; at += std::ssize(storage)) {
      const Index length = std::min(std::ssize(storage), first + count - at);
      FLOPWATCH_SIMD
      for (Index i = 0; i < length; ++i)
        carries[i] |= (std::bit_cast<std::uint32_t>(values[at + i]) & 0x7f800000U) + 0x00800000U;
    }
    if (std::ranges::max(storage) >= 0x80000000U) finite = false;
  });
  return finite;
}

template <std::same_as<LossScale> D>
Kernel make_kernel(const D& op, int threads) {
  return {.name = "flopwatch", .run = [=](const Arguments& arguments) {
            const bool finite = is_finite_throughout(arguments.get<float>("gradient"), op.count, threads);
            float& scale = *arguments.get<float>("scale");
            std::int64_t& clean = *arguments.get<std::int64_t>("clean");
            *arguments.get<float>("unscale") = finite ? 1 / scale : 0;
            *arguments.get<std::int64_t>("skipped") += finite ? 0 : 1;
            if (op.interval == 0) return;
            clean = finite && clean + 1 < op.interval ? clean + 1 : 0;
            if (clean == 0)
              scale = std::clamp(scale * (finite ? 2 : 0.5F), LossScale::least, LossScale::most);
          }};
}

FLOPWATCH_END_VECTOR_CODE

}  // namespace flopwatch::detail::cpu
