#pragma once

#include <string>

#include "flopwatch/core/error.hpp"

namespace flopwatch::detail::workload {

/// Bad input that a log's being cut short cannot explain. What was counted on the way to it is not the file's
/// work.
class DefiniteError : public Error {
 public:
  explicit DefiniteError(const std::string& message) : Error(ErrorKind::bad_input, message) {}
};

/// A log may be cut just there. A list that someone wrote may not.
class MissingBatchFile : public Error {
 public:
  MissingBatchFile() : Error(ErrorKind::bad_input, "--batch needs the name of a file") {}
};

template <class... Parts>
[[noreturn]] void definitely_bad(const Parts&... parts) {
  throw DefiniteError(concat(parts...));
}

}  // namespace flopwatch::detail::workload
