#include "emulator/grid.hpp"

#include <algorithm>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "emulator/fiber.hpp"
#include "flopwatch/kernels/gpu/portable.hpp"

namespace flopwatch::test::emulator {
namespace {

using detail::to_size;
using detail::gpu::block_threads;

class Block {
 public:
  enum class State : std::uint8_t { ready, at_barrier, at_exchange, done };

  /// Never destroyed, so that the leak checker finds what its fibers hold.
  static Block& only() {
    static auto* const block = new Block;
    return *block;
  }

  void run(Order order, const std::function<void()>& thread) {
    thread_ = &thread;
    while (fibers_.size() < block_threads) fibers_.push_back(std::make_unique<Fiber>(serve));
    rounds_.fill(0);
    do {
      states_.fill(State::ready);
      for (int i = 0; i < block_threads / running.warp_width; ++i)
        run_warp(running.warp_width * in_order(order, i, block_threads / running.warp_width), order);
    } while (all_wait(states_, State::at_barrier, "a thread has returned while others wait at a barrier"));
  }

  void wait(State state) {
    states_[to_size(running.thread)] = state;
    fibers_[to_size(running.thread)]->yield();
  }

  /// A lane can be one exchange ahead of another, so they use two sets of messages in turn.
  Message* messages() { return messages_[rounds_[to_size(running.thread)] % 2].data(); }

  const Message* exchange() {
    const Message* const warp = messages() + (running.thread - (running.thread % running.warp_width));
    ++rounds_[to_size(running.thread)];
    wait(State::at_exchange);
    return warp;
  }

  static int in_order(Order order, int i, int count) { return order == Order::rising ? i : count - 1 - i; }

 private:
  static void serve() {
    for (;;) {
      (*only().thread_)();
      only().wait(State::done);
    }
  }

  void run_warp(int first, Order order) {
    do {
      for (int i = 0; i < running.warp_width; ++i) {
        running.thread = first + in_order(order, i, running.warp_width);
        fibers_[to_size(running.thread)]->resume();
      }
    } while (all_wait(std::span(states_).subspan(to_size(first), to_size(running.warp_width)),
                      State::at_exchange,
                      "only some lanes of a warp take part in a shuffle or a matrix instruction"));
  }

  bool all_wait(std::span<const State> states, State state, const char* complaint) {
    const auto count = std::ranges::count(states, state);
    if (count == 0 || count == std::ssize(states)) return count > 0;
    fibers_.clear();  // They are stuck in the middle of a kernel.
    throw std::logic_error(complaint);
  }

  const std::function<void()>* thread_ = nullptr;
  std::vector<std::unique_ptr<Fiber>> fibers_;
  std::array<State, block_threads> states_{};
  std::array<std::size_t, block_threads> rounds_{};
  std::array<std::array<Message, block_threads>, 2> messages_{};
};

}  // namespace

void run_grid(int blocks, int warp_width, Order order, std::size_t shared_bytes,
              const std::function<void(void* shared)>& thread) {
  std::vector<std::byte> shared(shared_bytes);
  const std::function<void()> bound = [&] { thread(shared.data()); };
  for (int i = 0; i < blocks; ++i) {
    std::ranges::fill(shared, std::byte{0xff});
    running = {0, Block::in_order(order, i, blocks), warp_width};
    Block::only().run(order, bound);
  }
}

void wait_for_block() { Block::only().wait(Block::State::at_barrier); }
Message& outgoing() { return Block::only().messages()[running.thread]; }
const Message* exchange() { return Block::only().exchange(); }

}  // namespace flopwatch::test::emulator
