// The schedule is the least fair one: a thread runs until it must wait, and a warp until all its threads have
// left or reached __syncthreads. A thread takes over the fiber of one that has finished, so a kernel without
// barriers is a plain loop.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include <pullback/tests/emulator/block.h>
#include <pullback/tests/emulator/fiber.h>
#include <pullback/tests/emulator/watch.h>
#include <pullback/tests/emulator/work.h>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace pullback::emulator {
namespace {

using Lanes = std::uint32_t;

constexpr Lanes bit(unsigned lane) { return Lanes{1} << lane; }

struct Thread {
  uint3 index;
  Fiber* fiber;  // Null unless it is suspended.
  // The warp operation that it waits in.
  WarpOp op;
  Lanes mask;
  unsigned source;
  std::uint64_t value, result;
};

struct Warp {
  Lanes live, ready, meeting;  // Live lanes that are neither ready nor meeting wait at __syncthreads.
};

// A shuffle that would leave its group of `width` lanes reads the caller's own value, except that
// __shfl_sync wraps round and __shfl_xor_sync may reach an earlier group.
unsigned source_lane(WarpOp op, unsigned lane, unsigned operand, unsigned width) {
  const unsigned first = lane & ~(width - 1), end = first + width;
  operand %= warpSize;
  switch (op) {
    case WarpOp::kShuffle: return first + (operand & (width - 1));
    case WarpOp::kShuffleUp: return lane >= first + operand ? lane - operand : lane;
    case WarpOp::kShuffleDown: return lane + operand < end ? lane + operand : lane;
    case WarpOp::kShuffleXor: return (lane ^ operand) < end ? lane ^ operand : lane;
    default: return lane;
  }
}

// The lanes of `group` that pass the test.
Lanes lanes_where(Lanes group, auto test) {
  Lanes passed = 0;
  for (; group; group &= group - 1)
    if (const int lane = std::countr_zero(group); test(lane)) passed |= bit(lane);
  return passed;
}

// Gives each lane of a complete group its result.
void exchange_values(Thread* lanes, Lanes group) {
  for (Lanes rest = group; rest; rest &= rest - 1) {
    Thread& thread = lanes[std::countr_zero(rest)];
    if (thread.op == WarpOp::kBallot) {
      thread.result = rest == group ? lanes_where(group, [&](int lane) { return lanes[lane].value != 0; })
                                    : lanes[std::countr_zero(group)].result;
    } else if (thread.op == WarpOp::kMatchAny) {
      thread.result = lanes_where(group, [&](int lane) { return lanes[lane].value == thread.value; });
    } else if (group & bit(thread.source)) {
      thread.result = lanes[thread.source].value;
    } else {
      threadIdx = thread.index;
      fault(text("absent lane: a shuffle reads lane ", thread.source,
                 ", which has exited or is not in the mask"));
    }
  }
}

class Block {
 public:
  void run(const BoundKernel& kernel, bool backwards) {
    kernel_ = &kernel;
    backwards_ = backwards;
    lay_out_threads();
    begin_phase();
    resume(next_thread());
  }

  void meet_block(const char* file, int line) {
    if (at_barrier_++ == 0) {
      barrier_file_ = file;
      barrier_line_ = line;
    } else if (line != barrier_line_ || (file != barrier_file_ && std::strcmp(file, barrier_file_) != 0)) {
      fault(text("divergent barrier: threads wait at both ", barrier_file_, ':', barrier_line_, " and ", file,
                 ':', line));
    }
    wait();
  }

  std::uint64_t meet_warp(WarpOp op, Lanes mask, std::uint64_t value, unsigned operand, unsigned width) {
    const unsigned lane = thread_ % warpSize;
    if (!(mask & bit(lane))) fault(text("lane ", lane, " is not in its own mask"));
    if (width - 1 >= warpSize || (width & (width - 1))) fault(text("a shuffle of width ", width));
    Thread& thread = threads_[thread_];
    thread.op = op;
    thread.mask = mask;
    thread.source = source_lane(op, lane, operand, width);
    thread.value = value;
    warps_[warp_].meeting |= bit(lane);
    wait();
    return thread.result;
  }

 private:
  static constexpr int kNone = -1;

  void lay_out_threads() {
    thread_count_ = 0;
    for (unsigned z = 0; z < blockDim.z; ++z)
      for (unsigned y = 0; y < blockDim.y; ++y)
        for (unsigned x = 0; x < blockDim.x; ++x) threads_[thread_count_++].index = {x, y, z};
    warp_count_ = (thread_count_ + warpSize - 1) / warpSize;
    for (int w = 0; w < warp_count_; ++w)
      warps_[w].live = ~Lanes{0} >> std::max(0, (w + 1) * warpSize - thread_count_);
  }

  // A phase runs from one __syncthreads to the next.
  void begin_phase() {
    for (int w = 0; w < warp_count_; ++w) warps_[w].ready = warps_[w].live;
    warp_ = backwards_ ? warp_count_ - 1 : 0;
    at_barrier_ = 0;
  }

  int next_thread() {
    if (!warps_[warp_].ready && !find_ready_warp()) return kNone;
    Lanes& ready = warps_[warp_].ready;
    const int lane = backwards_ ? std::bit_width(ready) - 1 : std::countr_zero(ready);
    ready &= ~bit(lane);
    return warp_ * warpSize + lane;
  }

  bool find_ready_warp() {
    if (warps_[warp_].meeting) {
      complete_meetings();
    } else if (warp_ != (backwards_ ? 0 : warp_count_ - 1)) {
      warp_ += backwards_ ? -1 : 1;
    } else if (at_barrier_ == thread_count_) {
      watch::pass_barrier();
      begin_phase();
    } else if (at_barrier_ > 0) {
      fault(text("divergent barrier: only ", at_barrier_, " of ", thread_count_, " threads reach ",
                 barrier_file_, ':', barrier_line_));
    } else {
      return false;
    }
    return true;
  }

  // Every lane in a mask that has not exited must call the same operation with the same mask.
  void complete_meetings() {
    Warp& warp = warps_[warp_];
    Thread* lanes = &threads_[warp_ * warpSize];
    Lanes absent = 0;
    for (Lanes rest = warp.meeting; rest;) {
      const Thread& first = lanes[std::countr_zero(rest)];
      const Lanes expected = first.mask & warp.live;
      const Lanes group = lanes_where(rest & expected, [&](int lane) {
        return lanes[lane].op == first.op && lanes[lane].mask == first.mask;
      });
      rest &= ~group;
      if (group == expected) {
        exchange_values(lanes, group);
        warp.ready |= group;
      } else if (!absent) {
        absent = expected & ~group;
      }
    }
    if (!warp.ready)
      fault(text("absent lane: lane ", std::countr_zero(absent),
                 " never joins a warp operation that names it"));
    warp.meeting &= ~warp.ready;
  }

  void become(int thread) {
    thread_ = thread;
    threadIdx = threads_[thread].index;
  }

  void wait() {
    threads_[thread_].fiber = fiber_;
    resume(next_thread());
  }

  // Continues a thread on its own fiber, or starts it on an idle one. With none left, returns to the host.
  void resume(int thread) {
    Fiber* next = &host_;
    if (thread != kNone) {
      become(thread);
      next = std::exchange(threads_[thread].fiber, nullptr);
      if (!next)
        next = idle_count_ > 0 ? idle_[--idle_count_] : &(fibers_[fiber_count_++] = Fiber(fiber_main));
    }
    if (next != fiber_) std::exchange(fiber_, next)->switch_to(*next);
  }

  void run_threads() {
    for (;;) {
      kernel_->run_thread(kernel_->closure.get());
      warps_[warp_].live &= ~bit(thread_ % warpSize);
      const int next = next_thread();
      if (next != kNone && !threads_[next].fiber) {
        become(next);
      } else {
        idle_[idle_count_++] = fiber_;
        resume(next);
      }
    }
  }

  static void fiber_main() noexcept;

  const BoundKernel* kernel_ = nullptr;
  bool backwards_ = false;
  std::array<Thread, kMaxBlockThreads> threads_ = {};
  std::array<Warp, kMaxBlockThreads / warpSize> warps_ = {};
  int thread_count_ = 0, warp_count_ = 0;
  int thread_ = 0, warp_ = 0;  // The running ones.

  int at_barrier_ = 0, barrier_line_ = 0;
  const char* barrier_file_ = nullptr;

  Fiber host_;
  Fiber* fiber_ = &host_;
  std::array<Fiber, kMaxBlockThreads> fibers_;
  std::array<Fiber*, kMaxBlockThreads> idle_ = {};
  int fiber_count_ = 0, idle_count_ = 0;
};

constinit Block the_block;  // Guarded by the driver's lock.

void Block::fiber_main() noexcept { the_block.run_threads(); }

}  // namespace

void run_block(const BoundKernel& kernel, bool backwards) { the_block.run(kernel, backwards); }

void meet_block(const char* file, int line) { the_block.meet_block(file, line); }

std::uint64_t meet_warp(WarpOp op, unsigned mask, std::uint64_t value, unsigned operand, int width) {
  return the_block.meet_warp(op, mask, value, operand, width);
}

}  // namespace pullback::emulator
