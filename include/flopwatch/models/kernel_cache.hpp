#pragma once

// Gives each call of a program its kernel. Each distinct op is searched and checked once per model.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flopwatch/core/warnings.hpp"
#include "flopwatch/device/recycling_backend.hpp"
#include "flopwatch/layers/between_ranks.hpp"
#include "flopwatch/tune/choose_kernel.hpp"

namespace flopwatch::detail {

/// A kernel's packing of a constant operand, as an op, so that it is planned and run like any other setup
/// call.
struct Pack {
  Index source_bytes = 0;
  Index packed_bytes = 0;
  std::optional<DType> dtype{};

  static constexpr std::string_view kind = "pack";

  [[nodiscard]] Operands operands() const {
    return {{"source", {source_bytes}, DType::u8}, {"packed", {packed_bytes}, DType::u8, Access::write}};
  }
  [[nodiscard]] std::string text() const { return concat(kind, ' ', source_bytes, ' ', packed_bytes); }
};

/// How the kernels of one program fared.
struct Verdicts {
  std::optional<Check> check{};  ///< Over all of them; absent if one could not be checked.
  Warnings warnings{};
  bool fallback = false;
  std::vector<RejectedKernel> rejected{};
};

/// Appends those of `more` that `all` lacks.
template <class T>
void add_distinct(std::vector<T>& all, const std::vector<T>& more) {
  for (const T& one : more) {
    if (std::ranges::count(all, one) == 0) all.push_back(one);
  }
}

inline void add_distinct(Warnings& all, const Warnings& more) {
  for (const std::string& one : more) {
    if (std::ranges::count(all, one) == 0) all.add(more.code_of(one), one);
  }
}

/// Of checks that have passed. One that is absent makes the total so.
inline void add_check(std::optional<Check>& total, const std::optional<Check>& one) {
  if (!one) total.reset();
  if (!one || !total) return;
  total->error = std::max(total->error, one->error);
  total->elements += one->elements;
}

inline void add_verdicts(Verdicts& total, const Verdicts& more) {
  add_check(total.check, more.check);
  add_distinct(total.warnings, more.warnings);
  add_distinct(total.rejected, more.rejected);
  total.fallback = total.fallback || more.fallback;
}

inline void set_verdicts(Result& result, const Verdicts& verdicts) {
  result.check = verdicts.check;
  add_distinct(result.warnings, verdicts.warnings);
  result.rejected_kernels = verdicts.rejected;
  result.fallback = verdicts.fallback;
}

/// The error for an op whose kernel failed its check. It carries what a result reports of that.
class FailedKernel : public Error {
 public:
  FailedKernel(const Check& check, const std::vector<RejectedKernel>& rejected)
      : Error(ErrorKind::failed_check, check.message),
        verdicts_(std::make_shared<const Verdicts>(Verdicts{.check = check, .rejected = rejected})) {}

  [[nodiscard]] const Verdicts& verdicts() const { return *verdicts_; }

 private:
  std::shared_ptr<const Verdicts> verdicts_;  ///< Shared, so that copying the error cannot throw.
};

/// Runs a model's `work`. A check that fails in it makes `result` a failed one, and other errors leave.
inline void run_checked(const AnyBackend& device, Result& result, const std::function<void()>& work) {
  try {
    revealing_faults(device, work);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::failed_check) throw;
    if (const auto* const kernel = dynamic_cast<const FailedKernel*>(&error))
      set_verdicts(result, kernel->verdicts());
    result.status = Status::failed;
    result.reason = error.what();
  }
}

class KernelCache {
 public:
  /// Also adds the slots for workspace, and the calls that pack. Throws failed_check if an op's kernel
  /// is wrong.
  Verdicts assign(const AnyBackend& device, Program& program, Search search,
                  const std::function<void(Index, Index)>& progress) {
    std::map<std::string, Op> distinct;
    for (const Call& call : program.calls) {
      if (!is_transfer(call)) distinct.emplace(call.op.text(), call.op);
    }
    // The fewer the kernels, the more a wrong pick costs, and the more time there is for each.
    search.seconds = std::max(search.seconds, 6 / static_cast<double>(distinct.size() + 1));
    Verdicts verdicts{.check = Check{.passed = true}};
    // A GPU's allocations need no clearing, and its libraries allocate beside ours.
    const AnyBackend recycling = is_queued(device.info()) ? device : AnyBackend(RecyclingBackend(device));
    Index done = 0;
    for (const auto& [text, op] : distinct) {
      if (progress) progress(done++, std::ssize(distinct));
      const Choice& choice = choose(recycling, op, search);
      add_verdicts(verdicts, {choice.check, choice.warnings, choice.fallback, choice.rejected});
    }
    if (progress) progress(done, done);
    for (Call& call : std::exchange(program.calls, {})) {
      if (!is_transfer(call)) give_kernel(program, call);
      program.calls.push_back(std::move(call));
    }
    return verdicts;
  }

 private:
  const Choice& choose(const AnyBackend& device, const Op& op, const Search& search) {
    if (const auto found = choices_.find(op.text()); found != choices_.end()) return *found->second;
    search.throw_if_stopped();
    OpBuffers buffers(device, op);
    Choice choice = choose_kernel(buffers, search);
    if (choice.check && !choice.check->passed) throw FailedKernel(*choice.check, choice.rejected);
    return *(choices_[op.text()] = std::make_shared<const Choice>(std::move(choice)));
  }

  void give_kernel(Program& program, Call& call) const {
    const std::shared_ptr<const Choice>& choice = choices_.at(call.op.text());
    call.kernel = {choice, &choice->kernel};
    if (call.has_workspace()) call.workspace = program.add_slot({.bytes = call.kernel->workspace_bytes});
    if (const std::optional<Packing>& packing = call.kernel->packing) add_packing(program, call, *packing);
  }

  static void add_packing(Program& program, Call& call, const Packing& packing) {
    std::size_t& operand = call.slots[call.op.position(packing.operand).value_or(0)];
    const std::size_t source =
        std::exchange(operand, program.add_slot({.bytes = packing.bytes, .constant = true}));
    const auto run = [pack = packing.run](const Arguments& arguments) {
      pack(arguments.pointers[0], arguments.pointers[1]);
    };
    program.calls.push_back({.op = Op(Pack{program.slots[source].bytes, packing.bytes}),
                             .slots = {source, operand},
                             .layer = call.layer,
                             .pass = call.pass,
                             .kernel = std::make_shared<const Kernel>(Kernel{call.kernel->name, run})});
  }

  std::map<std::string, std::shared_ptr<const Choice>> choices_;
};

}  // namespace flopwatch::detail
