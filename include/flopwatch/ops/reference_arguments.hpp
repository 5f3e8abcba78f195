#pragma once

// A reference that takes its operands through `reading` and `writing`, and writes each output once from start
// to end, can also run on operands that are never in memory as a whole.

#include <concepts>
#include <cstddef>
#include <string_view>

#include "flopwatch/ops/arguments.hpp"

namespace flopwatch::detail {

/// Operands that are read and written one float64 element at a time.
class StreamedArguments {
 public:
  /// As with a null pointer, an operand that the op lacks may be asked for, but not used.
  [[nodiscard]] virtual std::size_t position(std::string_view name) const = 0;
  [[nodiscard]] virtual double read(std::size_t position, Index number) const = 0;
  virtual void write(std::size_t position, Index number, double value) const = 0;

 protected:
  StreamedArguments() = default;
  StreamedArguments(const StreamedArguments&) = default;
  StreamedArguments& operator=(const StreamedArguments&) = default;
  StreamedArguments(StreamedArguments&&) = default;
  StreamedArguments& operator=(StreamedArguments&&) = default;
  ~StreamedArguments() = default;
};

template <class A>
concept ReferenceArguments = std::same_as<A, Arguments> || std::same_as<A, StreamedArguments>;

template <class T>
struct StreamedInput {
  const StreamedArguments* operands;
  std::size_t position;

  T operator[](Index number) const { return static_cast<T>(operands->read(position, number)); }
};

template <class T>
struct StreamedOutput {
  struct Element {
    const StreamedOutput* output;
    Index number;

    Element& operator=(T value) {
      output->operands->write(output->position, number, static_cast<double>(value));
      return *this;
    }
  };

  const StreamedArguments* operands;
  std::size_t position;

  Element operator[](Index number) const { return {this, number}; }
};

template <class T>
const T* reading(const Arguments& arguments, std::string_view name) {
  return arguments.get<T>(name);
}

template <class T>
T* writing(const Arguments& arguments, std::string_view name) {
  return arguments.get<T>(name);
}

template <class T>
StreamedInput<T> reading(const StreamedArguments& arguments, std::string_view name) {
  return {&arguments, arguments.position(name)};
}

template <class T>
StreamedOutput<T> writing(const StreamedArguments& arguments, std::string_view name) {
  return {&arguments, arguments.position(name)};
}

}  // namespace flopwatch::detail
