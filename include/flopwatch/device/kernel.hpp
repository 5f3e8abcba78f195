#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/linkage.hpp"
#include "flopwatch/core/result.hpp"
#include "flopwatch/ops/op.hpp"

namespace flopwatch {

/// How a kernel turns one input into a layout of its own.
struct Packing {
  std::string_view operand{};
  Index bytes = 0;
  std::function<void(const void* source, void* packed)> run{};  ///< Enqueues the work.
  /// The packed copy holds only floating-point values, and no index or header, so any others can be timed in
  /// their place.
  bool values_only = false;
};

/// Only a direct algorithm is exact on integers. The others are checked against a looser bound.
enum class Algorithm : std::uint8_t { direct, winograd, fft, strassen };

/// One way to compute one op, with everything slow already done.
struct Kernel {
  std::string name{};
  /// Enqueues the work. It allocates nothing, creates nothing and does not wait for the device.
  std::function<void(const Arguments&)> run{};
  Index workspace_bytes = 0;  ///< Scratch memory, whose contents do not last from one run to the next.
  /// If set, `run` gets the packed copy in place of that operand.
  std::optional<Packing> packing{};
  std::string warning{};  ///< What each result of this kernel must say, such as that it is emulated.
  bool vendor = false;    ///< It comes from the backend's library, so it is a baseline for a user's kernel.
  Algorithm algorithm = Algorithm::direct;
  std::optional<Index> flops{};  ///< Those that it does, if its algorithm saves some. They set its roof.
  std::optional<DType> accumulator{};  ///< The type of its sums. Unset: f32, or f64 for an f64 op.
  std::optional<DType>
      arithmetic{};  ///< The type that it multiplies in, if not the op's. That sets its roof.
  /// It rounds the product, the bias and the residual to this type before it has finished the epilogue.
  /// For a 4-bit product or attention: it rounds the weights to this type.
  std::optional<DType> rounds_to{};
  std::string fallback{};  ///< If the vendor's library should have had a kernel for the op: why it has none.
  std::string
      maker{};  ///< Whose it is, as "onednn". A model lists those of its products. Empty stands for its name.
  /// The bytes that the address of an operand must be a multiple of, and 0 for the least that the device
  /// allows. Unset: as `allocate` gives.
  std::optional<Index> alignment{};
  std::optional<Tolerance> tolerance{};  ///< An error within it is allowed too, and the result records it.
  bool finite_only = false;              ///< It promises nothing for an input with NaN or infinity.
  bool from_user = false;  ///< The program brought it, and not the backend. The library sets this.
};

using Kernels = std::vector<Kernel>;

/// The kernels of one backend instance, by the type of op.
class KernelRegistry {
 public:
  /// `make` lists candidates for any D that `accepts` takes, or for every D if `accepts` is empty.
  template <OpDescription D>
  void add(std::function<Kernels(const D&)> make, std::function<bool(const D&)> accepts = {}) {
    add_any([make = std::move(make)](const Op& op) { return make(*op.as<D>()); },
            [accepts = std::move(accepts)](const Op& op) {
              const D* const description = op.as<D>();
              return description != nullptr && (!accepts || accepts(*description));
            });
  }

  FLOPWATCH_API void add_any(std::function<Kernels(const Op&)> make, std::function<bool(const Op&)> accepts);

  [[nodiscard]] FLOPWATCH_API bool supports(const Op& op) const;

  /// Appends them to `all`.
  [[nodiscard]] FLOPWATCH_API Kernels kernels(const Op& op, Kernels all = {}) const;

 private:
  struct Provider {
    std::function<Kernels(const Op&)> make;
    std::function<bool(const Op&)> accepts;
  };

  std::vector<Provider> providers_;
};

namespace detail {

/// What every tensor and workspace that the library places starts on a multiple of, within its allocation.
inline constexpr Index tensor_alignment = 256;

inline std::string emulation_warning(DType stored, DType computed) {
  return concat(name_of(stored), " is emulated: stored in 16 bits and computed in ", name_of(computed));
}

template <class T = void>
T* offset_by(void* address, Index bytes) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(address) + bytes);
}

/// Reserves `bytes` more of the kernel's workspace, and gives their offset.
inline Index reserve_workspace(Kernel& kernel, Index bytes) {
  const Index offset = round_up(kernel.workspace_bytes, tensor_alignment);
  kernel.workspace_bytes = sum({offset, bytes});
  return offset;
}

/// Packs operand number `position` into the workspace before each run.
FLOPWATCH_API Kernel packing_in_each_run(Kernel kernel, Packing packing, std::size_t position);

/// An operand that is not constant may change between runs, so its packing becomes part of each run.
FLOPWATCH_API Kernel pack_unless_constant(Kernel kernel, const Op& op);

}  // namespace detail

}  // namespace flopwatch

#ifndef FLOPWATCH_COMPILED
#include "flopwatch/device/kernel_impl.hpp"
#endif
