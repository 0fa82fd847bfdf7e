// One piece of code runs every map, by interpreting its terms. The virtual registers are in shared memory. A
// thread keeps to its own positions, so there are no barriers, and it takes 16 bytes' worth through each
// instruction, which spreads the cost of decoding.
#pragma once

#include <cstring>

#include <cuda_pipeline_primitives.h>

#include <pullback/kernels/cuda/job.cuh>
#include <pullback/kernels/cuda/map_code.h>
#include <pullback/kernels/scalar_math.h>

namespace pullback::cuda {

struct MapMemory {
  void* data;
  bool is_global;
};

/// Runs a map's code on 16 bytes' worth of positions. A `Slot` holds any one value or position that it uses.
template <class Slot>
struct MapLanes {
  static constexpr int kLanes = 16 / sizeof(Slot);

  struct alignas(16) Pack {
    Slot lanes[kLanes];
  };

  const Instruction* instructions;
  int loads, length;
  const kernels::Axis* axes;

  /// This thread's registers are `stride` apart. `locate` gives the memory of a load or a store.
  template <class Locate>
  __device__ void run(int64_t first, int64_t count, Pack* registers, int stride, const Fault& guard,
                      Locate locate) const {
    const int valid = static_cast<int>(smaller(kLanes, count - first));
    const bool is_frozen = forbids(guard);
    int index = 0;
    for (; index < loads; ++index) {
      const Instruction next = instructions[index];
      start_load(next, locate(next), first, valid, registers[next.result * stride]);
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    if (is_frozen) return;

    for (; index < length; ++index) {
      const Instruction next = instructions[index];
      const Pack a = registers[next.a * stride], b = registers[next.b * stride];
      if (next.kind == Instruction::Kind::store) {
        store(next, locate(next).data, first, valid, a);
      } else {
        registers[next.result * stride] = evaluate(next, a, b, registers[next.c * stride]);
      }
    }
  }

 private:
  template <class T>
  static __device__ T as(Slot slot) {
    if constexpr (std::is_same_v<T, bool>) return static_cast<std::uint8_t>(slot) != 0;
    T value;
    memcpy(&value, &slot, sizeof value);
    return value;
  }

  template <class F>
  static __device__ Pack each_lane(F value_at) {
    Pack pack{};
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto value = value_at(lane);
      memcpy(&pack.lanes[lane], &value, sizeof value);
    }
    return pack;
  }

  /// Calls `f` with a zero of the type, which the assembler has made sure fits a slot.
  template <class F>
  static __device__ Pack with_fitting(DType dtype, F f) {
    return with_type(dtype, [&](auto zero) {
      if constexpr (sizeof zero <= sizeof(Slot)) {
        return f(zero);
      } else {
        return Pack{};
      }
    });
  }

  /// 64-bit division is slow, so this divides in the slot's width.
  __device__ int64_t offset_of(const Instruction& load, Slot position) const {
    if (load.detail == 0) return static_cast<int64_t>(position);
    int64_t offset = 0;
#pragma unroll 1
    for (int axis = load.a + load.detail - 1; axis > load.a; --axis) {
      const auto extent = static_cast<Slot>(axes[axis].extent);
      offset += static_cast<int64_t>(position % extent) * axes[axis].stride;
      position /= extent;
    }
    return offset + static_cast<int64_t>(position) * axes[load.a].stride;
  }

  /// Lanes beyond the end repeat the last position.
  __device__ void start_load(const Instruction& load, MapMemory source, int64_t first, int valid,
                             Pack& to) const {
    const auto* memory = static_cast<const std::uint8_t*>(source.data);
    if (load.detail == 0 && load.bytes == sizeof(Slot) && valid == kLanes && is_aligned(memory)) {
      const Pack* const whole = reinterpret_cast<const Pack*>(memory) + first / kLanes;
      return source.is_global ? __pipeline_memcpy_async(&to, whole, sizeof to) : void(to = *whole);
    }
    const std::uint8_t* from[kLanes];
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane)
      from[lane] = memory + offset_of(load, static_cast<Slot>(first + smaller(lane, valid - 1))) * load.bytes;
    if (load.bytes == 1) {
      to = each_lane([&](int lane) { return *from[lane]; });
      return;
    }
    if (!source.is_global) {
      to = each_lane([&](int lane) -> Slot {
        return load.bytes == 4 ? *reinterpret_cast<const uint32_t*>(from[lane])
                               : *reinterpret_cast<const Slot*>(from[lane]);
      });
      return;
    }
#pragma unroll
    for (int lane = 0; lane < kLanes; ++lane)
      __pipeline_memcpy_async(&to.lanes[lane], from[lane], load.bytes == 4 ? 4 : sizeof(Slot));
  }

  static __device__ void store(const Instruction& store, void* memory, int64_t first, int valid,
                               const Pack& pack) {
    if (store.bytes == sizeof(Slot) && valid == kLanes && is_aligned(memory)) {
      static_cast<Pack*>(memory)[first / kLanes] = pack;
      return;
    }
    const auto store_lanes = [&](auto* to) {
#pragma unroll
      for (int lane = 0; lane < kLanes; ++lane) {
        if (lane < valid) to[first + lane] = as<std::remove_pointer_t<decltype(to)>>(pack.lanes[lane]);
      }
    };
    if (store.bytes == 1) return store_lanes(static_cast<std::uint8_t*>(memory));
    if (store.bytes == 4) return store_lanes(static_cast<uint32_t*>(memory));
    store_lanes(static_cast<Slot*>(memory));
  }

  template <class T>
  static __device__ Pack apply(kernels::ElementOp op, const Pack& a, const Pack& b) {
    return kernels::with_formula(op, [&](auto formula) {
      using F = decltype(formula);
      using Result = std::conditional_t<F::kYields == kernels::Yields::boolean, bool, T>;
      if constexpr (contains(F::kDomain, dtype_of<T>)) {
        return each_lane([&](int lane) {
          return static_cast<Result>(
              F::template apply<kernels::ScalarMath<T>>(as<T>(a.lanes[lane]), as<T>(b.lanes[lane])));
        });
      } else {
        return Pack{};
      }
    });
  }

  template <class From>
  static __device__ Pack cast(DType dtype, const Pack& a) {
    return with_fitting(dtype, [&](auto zero) {
      return each_lane([&](int lane) { return kernels::convert<decltype(zero)>(as<From>(a.lanes[lane])); });
    });
  }

  static __device__ Pack evaluate(const Instruction& next, const Pack& a, const Pack& b, const Pack& c) {
    const auto op = static_cast<kernels::ElementOp>(next.detail);
    if (next.kind == Instruction::Kind::formula && next.dtype == DType::float32)
      return apply<float>(op, a, b);
    if (next.kind == Instruction::Kind::formula)
      return with_fitting(next.dtype, [&](auto zero) { return apply<decltype(zero)>(op, a, b); });
    if (next.kind == Instruction::Kind::literal)
      return each_lane([&](int) { return static_cast<Slot>(next.bits); });
    if (next.kind == Instruction::Kind::where) {
      const Pack otherwise = c;
      return each_lane(
          [&](int at) -> Slot { return as<bool>(a.lanes[at]) ? b.lanes[at] : otherwise.lanes[at]; });
    }
    return with_fitting(next.dtype,
                        [&](auto zero) { return cast<decltype(zero)>(static_cast<DType>(next.detail), a); });
  }
};

struct MapProgram {
  static constexpr int kRegisterBytes = 32 * 1024;

  int64_t count;
  Fault guard;
  int threads;  ///< How many of a block's threads have room for their registers
  int loads, length;
  Instruction instructions[2 * kernels::Map::kMaxTerms];
  kernels::Axis axes[kernels::Map::kMaxTerms];
};
static_assert(sizeof(MapProgram) <= 4096, "the limit on a kernel's parameters");

template <class Slot>
struct MapJob : MapProgram {
  using Lanes = MapLanes<Slot>;
  static constexpr int kResident = 4;
  using Shared = typename Lanes::Pack[kRegisterBytes / 16];

  int64_t blocks() const { return ceil_div(count, int64_t{threads} * Lanes::kLanes); }

  __device__ void operator()(unsigned block, Shared& shared) const {
    const int stride = threads;
    const int64_t first = (int64_t{block} * stride + thread_in_block()) * Lanes::kLanes;
    if (thread_in_block() >= stride || first >= count) return;
    Lanes{instructions, loads, length, axes}.run(first, count, shared + thread_in_block(), stride, guard,
                                                 [](const Instruction& access) {
                                                   return MapMemory{global(access.memory), true};
                                                 });
  }
};

}  // namespace pullback::cuda
