#include "emulator/fiber.hpp"

#include <cstddef>

#include "emulator/sanitizer.hpp"
#include "flopwatch/system/address_sanitizer.hpp"

#ifdef __x86_64__
// Saves the registers that a call must keep, swaps the stacks, and returns on the other one.
extern "C" void flopwatch_swap_stacks(void** from, void* to);
asm(R"(
  .pushsection .text
  .globl flopwatch_swap_stacks
flopwatch_swap_stacks:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  pop %rax
  jmp *%rax
  .popsection
)");
#endif

namespace flopwatch::test::emulator {

namespace {
Fiber* resumed = nullptr;
}

// The odd size keeps the tops of the stacks from sharing a few sets of the cache.
Fiber::Fiber(void (*entry)()) : entry_(entry), stack_((std::size_t{64} << 10U) + 832) {
#ifdef __x86_64__
  // Six registers, the address to go to, and a return address that aligns the stack as a call would.
  void** const top = reinterpret_cast<void**>(stack_.data() + stack_.size()) - 8;
  top[6] = reinterpret_cast<void*>(&begin);
  own_ = static_cast<void*>(top);
#else
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.data();
  own_.uc_stack.ss_size = stack_.size();
  makecontext(&own_, begin, 0);
#endif
}

Fiber::~Fiber() { detail::set_poisoned(stack_.data(), stack_.size(), false); }

void Fiber::resume() {
  resumed = this;
  void* saved = nullptr;
  if (sanitizer::is_on()) sanitizer::start_switch(&saved, stack_.data(), stack_.size());
  jump(caller_, own_);
  if (sanitizer::is_on()) sanitizer::finish_switch(saved, nullptr, nullptr);
}

void Fiber::yield() {
  void* saved = nullptr;
  if (sanitizer::is_on()) sanitizer::start_switch(&saved, caller_stack_, caller_stack_bytes_);
  jump(own_, caller_);
  if (sanitizer::is_on()) sanitizer::finish_switch(saved, &caller_stack_, &caller_stack_bytes_);
}

void Fiber::begin() {
  if (sanitizer::is_on())
    sanitizer::finish_switch(nullptr, &resumed->caller_stack_, &resumed->caller_stack_bytes_);
  resumed->entry_();
}

void Fiber::jump(Context& from, Context& to) {
#ifdef __x86_64__
  flopwatch_swap_stacks(&from, to);
#else
  swapcontext(&from, &to);
#endif
}

}  // namespace flopwatch::test::emulator
