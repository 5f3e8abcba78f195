#pragma once

// What the shared kernels need of a GPU, on the host. The matrix instructions follow the register layouts in
// NVIDIA's PTX manual and AMD's matrix instruction calculator, and share no table with the kernels.

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <typeinfo>

#include "emulator/grid.hpp"
#include "emulator/runtime.hpp"
#include "flopwatch/backends/gpu/launches.hpp"
#include "flopwatch/kernels/gpu/units.hpp"

namespace flopwatch::test::emulator {

namespace gpu = detail::gpu;

struct Isa {
  static constexpr bool has_f16_dot = false;

  static int thread() { return running.thread; }
  static int block() { return running.block; }
  static int warp_width() { return running.warp_width; }
  static void sync() { wait_for_block(); }

  static float shuffle_xor(float value, int mask) {
    outgoing()[0] = value;
    const Message* const warp = exchange();
    return warp[(lane() ^ mask) % warp_width()][0];
  }

  static bool is_last_to_arrive(unsigned* tickets, unsigned count) {
    *tickets = (*tickets + 1) % count;
    return *tickets == 0;
  }

  static gpu::Chunk load_past_l1(const gpu::Chunk* chunk) { return *chunk; }

  /// It reads, so that an address out of bounds shows.
  static void prefetch(const void* address) {
    static_cast<void>(*static_cast<const volatile char*>(address));
  }

  static std::uint32_t and_or(std::uint32_t word, std::uint32_t mask, std::uint32_t bits) {
    return (word & mask) | bits;
  }
  static gpu::Words<2> zip_halves(std::uint32_t first, std::uint32_t second) {
    return {{{(first & 0xffffU) | (second << 16U), (first >> 16U) | (second & 0xffff0000U)}}};
  }

  static gpu::Floats<2> from_f16(std::uint32_t word) {
    const auto pair = std::bit_cast<std::array<Half, 2>>(word);
    return {{static_cast<float>(pair[0]), static_cast<float>(pair[1])}};
  }
  static std::uint32_t to_f16(float low, float high) {
    return std::bit_cast<std::uint32_t>(std::array{Half(low), Half(high)});
  }
  static std::uint32_t to_bf16(float low, float high) {
    return gpu::rounded_to_bf16(low) | (gpu::rounded_to_bf16(high) << 16U);
  }
  static std::uint32_t to_tf32(std::uint32_t word) { return gpu::rounded_to_tf32(word); }

  template <class T>
  static std::uint32_t subtract_pairs(std::uint32_t a, std::uint32_t b) {
    const gpu::Floats<2> left = gpu::widen_word<Isa, T>(a);
    const gpu::Floats<2> right = gpu::widen_word<Isa, T>(b);
    return gpu::narrow<Isa, T>(gpu::Floats<2>{{left[0] - right[0], left[1] - right[1]}})[0];
  }

  /// ldmatrix.x4
  static gpu::Chunk load_blocks(const gpu::Chunk* row) {
    std::memcpy(outgoing().data(), row, sizeof *row);
    const Message* const warp = exchange();
    gpu::Chunk words{};
    for (int block = 0; block < 4; ++block)
      words[block] = std::bit_cast<std::uint32_t>(of_a(warp[(8 * block) + (lane() / 4)], lane() % 4));
    return words;
  }

  /// ldmatrix.x4.trans
  static gpu::Chunk load_blocks_transposed(const gpu::Chunk* row) {
    std::memcpy(outgoing().data(), row, sizeof *row);
    const Message* const warp = exchange();
    gpu::Chunk words{};
    for (int i = 0; i < 8; ++i) {
      const auto pair =
          std::bit_cast<std::uint32_t>(of_a(warp[(8 * (i / 2)) + (2 * (lane() % 4)) + (i % 2)], lane() / 8));
      words[i / 2] |= (pair >> (16 * (lane() / 4 % 2)) & 0xffffU) << (16 * (i % 2));
    }
    return words;
  }

  /// cp.async, which here is done at once.
  static void start_copy(gpu::Chunk* target, const gpu::Chunk* source, bool exists) {
    *target = exists ? *source : gpu::Chunk{};
  }
  static void wait_for_copies() {}
  static float exp2(float x) { return std::exp2(x); }

  /// mma.m16n8k16 and, for TF32, mma.m16n8k8. Lane 4g + t holds rows g and g + 8 of A and D, and column g of
  /// B.
  template <class T>
  static void multiply_16x8(gpu::Floats<4>& sums, const gpu::Chunk& a, const gpu::Words<2>& b) {
    constexpr int each = gpu::per_word<T>;
    const Message* const warp = post<T>(a, b);
    for (int i = 0; i < 4; ++i) {
      const int row = (lane() / 4) + (i < 2 ? 0 : 8);
      const int column = (2 * (lane() % 4)) + (i % 2);
      for (int k = 0; k < 8 * each; ++k) {
        const int holder = k / each % 4;
        const int half = k / each / 4;
        sums[i] += of_a(warp[(4 * (row % 8)) + holder], (((2 * half) + (row / 8)) * each) + (k % each)) *
                   of_b(warp[(4 * column) + holder], (half * each) + (k % each));
      }
    }
  }

  /// MFMA on 64 lanes, where each quarter holds a run of the terms; WMMA on 32, with 16 values in a lane on
  /// RDNA 3 and 8 on RDNA 4.
  template <class T, int N, int Step>
  static void multiply_16x16(gpu::Floats<N>& sums, const gpu::Words<Step>& a, const gpu::Words<Step>& b) {
    constexpr int held = Step * gpu::per_word<T>;
    const Message* const warp = post<T>(a, b);
    const int group = lane() / 16;
    for (int i = 0; i < N; ++i) {
      const int row = held == 16 ? (2 * i) + group : (N * group) + i;
      for (int k = 0; k < (N == 4 ? 4 * held : 16); ++k) {
        int holder = k / held;
        int place = k % held;
        if (held == 16) holder = group;  // Both halves of the wave must hold all of A and B.
        if (N == 8 && held == 8) {
          holder = k / 4 % 2;
          place = (4 * (k / 8)) + (k % 4);
        }
        sums[i] += of_a(warp[(16 * holder) + row], place) * of_b(warp[(16 * holder) + (lane() % 16)], place);
      }
    }
  }

 private:
  static int lane() { return running.thread & (running.warp_width - 1); }
  static float of_a(const Message& message, int i) { return message[detail::to_size(i)]; }
  static float of_b(const Message& message, int i) { return message[detail::to_size(16 + i)]; }

  template <class T, int A, int B>
  static const Message* post(const gpu::Words<A>& a, const gpu::Words<B>& b) {
    const auto put = [&message = outgoing()](int first, const auto& values) {
      std::ranges::copy(values.items, message.begin() + first);
    };
    put(0, gpu::widen<Isa, T>(a));
    put(16, gpu::widen<Isa, T>(b));
    return exchange();
  }
};

struct Target {
  using Runtime = emulator::Runtime;

  /// The unit that the current device's model has for T.
  template <class T, class Visitor>
  static void with_unit(const Visitor& visitor) {
    const Units units = models.at(detail::to_size(Runtime::current_device())).units;
    if constexpr (!std::is_same_v<T, float>) {
      if (units == Units::tensor_cores) return visitor(gpu::TensorCoreUnit<T>{});
      if (units == Units::wide_cdna) return visitor(gpu::WideCdnaUnit<T>{});
    }
    if constexpr (sizeof(T) == 2) {
      if (units == Units::rdna3) return visitor(gpu::Rdna3Unit<T>{});
      if (units == Units::rdna4) return visitor(gpu::Rdna4Unit<T>{});
    }
    if constexpr (std::is_same_v<T, gpu::Tf32>) {
      visitor(gpu::NoUnit<T>{});
    } else if (units == Units::cdna || units == Units::wide_cdna) {
      visitor(gpu::CdnaUnit<T>{});
    } else if (units == Units::none) {
      visitor(gpu::FmaUnit<T, std::is_same_v<T, BFloat16> ? 1 : 2>{});
    } else if constexpr (std::is_same_v<T, float>) {
      visitor(gpu::FmaUnit<T>{});
    }
  }

  template <class K>
  static void launch(Runtime::Stream stream, int blocks, const K& kernel) {
    static_assert(std::is_trivially_copyable_v<K> && sizeof(K) <= 4096 &&
                  sizeof(typename K::Shared) <= 48 << 10);
    launch_threads(stream, typeid(K), blocks, sizeof(typename K::Shared), [kernel](void* shared) {
      if constexpr (gpu::Prefetches<K, Isa>) kernel.template prefetch<Isa>();
      kernel.template run<Isa>(*static_cast<typename K::Shared*>(shared));
    });
  }

 private:
  static void launch_threads(Runtime::Stream stream, const std::type_info& type, int blocks,
                             std::size_t shared_bytes, std::function<void(void*)> thread) {
    const Model& model = models.at(detail::to_size(Runtime::current_device()));
    const GpuKernel kernel{.name = gpu::kernel_name_of((std::string("_Z") + type.name()).c_str()),
                           .blocks = blocks,
                           .block_threads = gpu::block_threads,
                           .shared_bytes = static_cast<Index>(shared_bytes)};
    auto work = [=, thread = std::move(thread)] {
      run_grid(blocks, model.warp_width, model.order, shared_bytes, thread);
    };
    Runtime::launch(stream, std::move(work), kernel);
  }
};

}  // namespace flopwatch::test::emulator
