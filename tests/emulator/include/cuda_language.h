// What nvcc adds to C++: qualifiers, built-in variables, vector types and intrinsics.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include <math.h>

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
// One host thread runs a whole block. Thread-local storage is also where the emulator can find it to poison
// it.
#define __shared__ thread_local

struct uint3 {
  unsigned x, y, z;
};
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned vx = 1, unsigned vy = 1, unsigned vz = 1) : x(vx), y(vy), z(vz) {}
};
struct alignas(16) float4 {
  float x, y, z, w;
};
struct alignas(16) double2 {
  double x, y;
};
struct alignas(16) int4 {
  int x, y, z, w;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

// The device runs one thread at a time, so these are plain variables and atomics are plain arithmetic.
extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
inline constexpr int warpSize = 32;

namespace pullback::emulator {

enum class WarpOp { kSync, kShuffle, kShuffleUp, kShuffleDown, kShuffleXor, kBallot, kMatchAny };

void meet_block(const char* file, int line);
std::uint64_t meet_warp(WarpOp op, unsigned mask, std::uint64_t value, unsigned operand = 0,
                        int width = warpSize);

template <class T>
std::uint64_t lane_bits(T value) {
  static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8), "lanes exchange 4 or 8 bytes");
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

template <class T>
T shuffle_lanes(WarpOp op, unsigned mask, T value, unsigned operand, int width) {
  const std::uint64_t bits = meet_warp(op, mask, lane_bits(value), operand, width);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// The types that CUDA's atomics take. `long`, and so std::int64_t, is not among them.
template <class T, class... Allowed>
using OneOf = std::enable_if_t<(std::is_same_v<T, Allowed> || ...), T>;
template <class T>
using Addable = OneOf<T, int, unsigned, unsigned long long>;
template <class T>
using Ordered = OneOf<T, int, unsigned, long long, unsigned long long>;

void note_atomic();

/// Its accesses are volatile, which the search for races passes over.
template <class T, class Change>
T change_atomically(volatile T* address, Change change) {
  note_atomic();
  const T old = *address;
  *address = change(old);
  return old;
}

}  // namespace pullback::emulator

inline void __syncthreads(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  pullback::emulator::meet_block(file, line);
}
void __threadfence();
inline void __syncwarp(unsigned mask = 0xffffffff) {
  pullback::emulator::meet_warp(pullback::emulator::WarpOp::kSync, mask, 0);
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
  return shuffle_lanes(pullback::emulator::WarpOp::kShuffle, mask, value, lane, width);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return shuffle_lanes(pullback::emulator::WarpOp::kShuffleUp, mask, value, delta, width);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  return shuffle_lanes(pullback::emulator::WarpOp::kShuffleDown, mask, value, delta, width);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = warpSize) {
  return shuffle_lanes(pullback::emulator::WarpOp::kShuffleXor, mask, value, lane_mask, width);
}
inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return meet_warp(pullback::emulator::WarpOp::kBallot, mask, predicate != 0);
}
template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  return meet_warp(pullback::emulator::WarpOp::kMatchAny, mask, pullback::emulator::lane_bits(value));
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

template <class T>
T atomicAdd(T* address, pullback::emulator::Addable<T> value) {
  using Wrapping = std::make_unsigned_t<T>;
  return pullback::emulator::change_atomically(address,
                                               [=](T old) { return T(Wrapping(old) + Wrapping(value)); });
}
inline unsigned atomicInc(unsigned* address, unsigned last) {
  return pullback::emulator::change_atomically(address,
                                               [=](unsigned old) { return old >= last ? 0 : old + 1; });
}
template <class T>
T atomicMin(T* address, pullback::emulator::Ordered<T> value) {
  return pullback::emulator::change_atomically(address, [=](T old) { return value < old ? value : old; });
}
template <class T>
T atomicMax(T* address, pullback::emulator::Ordered<T> value) {
  return pullback::emulator::change_atomically(address, [=](T old) { return value > old ? value : old; });
}
template <class T>
T atomicCAS(T* address, pullback::emulator::Addable<T> expected, pullback::emulator::Addable<T> value) {
  return pullback::emulator::change_atomically(address, [=](T old) { return old == expected ? value : old; });
}
