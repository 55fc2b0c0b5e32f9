#include <ucontext.h>
#include <xmmintrin.h>

#include <algorithm>
#include <memory>

#include "tests/gpus/metal/kernel.h"

namespace gemcut::test_metal {
namespace {

enum class Stop { kExchange, kBarrier, kDone };

using Board = std::array<std::array<uint32_t, 4>, kSimdWidth>;

// For the compiler's own setjmp, which is several times as quick as the C library's.
using Place = std::array<void*, 5>;

[[gnu::noinline]] void JumpTo(Place& place) { __builtin_longjmp(place.data(), 1); }

// A fiber is reused for one thread after another, and never destroyed.
struct Fiber {
  Place place;
  Stop stop;
  Invocation invocation;
  std::array<std::byte, 256 << 10> stack;
};

std::vector<std::unique_ptr<Fiber>> fibers;
Place scheduler;
Fiber* current = nullptr;
const Kernel* running = nullptr;
// Double-buffered: lanes fill one while slower lanes may still read the other.
std::array<Board, 2> boards;
size_t exchanges = 0;

// swapcontext would make a system call each time.
void Yield(Stop stop) {
  current->stop = stop;
  if (__builtin_setjmp(current->place.data()) == 0) JumpTo(scheduler);
}

// Waits for the rest of the SIMD-group, and returns each lane's value.
const Board& Exchange(const Board::value_type& words) {
  Board& board = boards[exchanges % 2];
  board[current->invocation.thread % kSimdWidth] = words;
  Yield(Stop::kExchange);
  return board;
}

void Serve() {
  while (true) {
    Yield(Stop::kDone);
    running->run(&current->invocation);
  }
}

void AddFiber() {
  current = fibers.emplace_back(std::make_unique_for_overwrite<Fiber>()).get();
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {current->stack.data(), 0, current->stack.size()};
  makecontext(&start, Serve, 0);
  if (__builtin_setjmp(scheduler.data()) == 0) setcontext(&start);
}

Stop Resume(Fiber& fiber) {
  current = &fiber;
  if (__builtin_setjmp(scheduler.data()) == 0) JumpTo(current->place);
  return current->stop;
}

// Runs a thread until its next barrier or its end.
Stop RunSimdGroup(int group) {
  for (;; ++exchanges) {
    const Stop stop = Resume(*fibers[group * kSimdWidth]);
    for (int lane = 1; lane < kSimdWidth; ++lane) {
      Require(Resume(*fibers[group * kSimdWidth + lane]) == stop,
              "not all of a SIMD-group reach a barrier or a shuffle");
    }
    if (stop != Stop::kExchange) return stop;
  }
}

}  // namespace

void RunThreadgroup(const Kernel& kernel, Invocation invocation, int threads) {
  while (std::ssize(fibers) < threads) AddFiber();
  running = &kernel;
  for (int thread = 0; thread < threads; ++thread) {
    invocation.thread = thread;
    fibers[thread]->invocation = invocation;
  }
  std::ranges::fill(kernel.shared_memory, std::byte{0xFF});
  constexpr unsigned kFlushSubnormals = 0x8040;  // As Apple's GPUs do with f32.
  const unsigned mode = _mm_getcsr();
  _mm_setcsr(mode | kFlushSubnormals);
  static bool goes_down = false;
  goes_down = !goes_down;
  const int groups = threads / kSimdWidth;
  for (Stop stop = Stop::kBarrier; stop != Stop::kDone;) {
    for (int i = 0; i < groups; ++i) {
      const Stop own = RunSimdGroup(goes_down ? groups - 1 - i : i);
      Require(i == 0 || own == stop, "not all of a threadgroup reach a barrier");
      stop = own;
    }
  }
  _mm_setcsr(mode);
}

extern "C" {

uint32_t test_lane() { return current->invocation.thread % kSimdWidth; }
void test_barrier() { Yield(Stop::kBarrier); }

uint32_t test_shuffle(uint32_t x, uint32_t mask) {
  Require(mask < kSimdWidth, "a shuffle reaches past its SIMD-group");
  return Exchange({x})[test_lane() ^ mask][0];
}

// Each is this lane's two elements of a matrix.
void test_multiply_add(const uint32_t* a, const uint32_t* b, float* c) {
  const Board& lanes = Exchange({a[0], a[1], b[0], b[1]});
  const uint32_t lane = test_lane();
  for (uint32_t k = 0; k < 8; ++k) {
    const auto left = std::bit_cast<float>(lanes[lane / 4 * 4 + k / 2][k % 2]);
    for (uint32_t i = 0; i < 2; ++i) c[i] += left * std::bit_cast<float>(lanes[4 * k + lane % 4][2 + i]);
  }
}

}  // extern "C"
}  // namespace gemcut::test_metal
