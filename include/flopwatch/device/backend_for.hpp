#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "flopwatch/device/any_backend.hpp"
#include "flopwatch/device/provider.hpp"

namespace flopwatch::detail {

template <AnyOpList Ops>
class BackendWith;

template <AnyOpList Ops>
inline constexpr bool is_backend_handle<BackendWith<Ops>> = true;

/// Any backend, as the parameter of a function that asks it only for the ops on a list. The kernels of other
/// ops are then not compiled.
template <AnyOpList Ops>
class BackendWith : public AnyBackend {
 public:
  // NOLINTBEGIN(google-explicit-constructor): stands for any backend, as a parameter
  template <class B>
    requires is_backend_handle<B>

  BackendWith(const B& backend) : AnyBackend(backend) {}

  template <class B>
    requires(!is_backend_handle<std::remove_cvref_t<B>> && Backend<std::remove_reference_t<B>>)
#ifdef FLOPWATCH_COMPILED
  BackendWith(B&& backend) : AnyBackend(std::forward<B>(backend)) {
  }
#else
  BackendWith(B&& backend) : AnyBackend(std::forward<B>(backend), Ops{}) {
  }
#endif
  // NOLINTEND(google-explicit-constructor)
};

/// For a function that runs one op of type D, with its check and its roofline.
template <class D>
using BackendFor = BackendWith<std::conditional_t<BuiltInOps::has<D>, ProbeOps::With<D>, ProbeOps>>;

}  // namespace flopwatch::detail
