#pragma once

#include <pullback/kernels/kernel.h>

namespace pullback::cuda {

struct alignas(16) Instruction {
  enum class Kind : std::uint8_t { load, literal, formula, cast, where, store };

  Kind kind;
  DType dtype;          ///< Of the operands
  std::uint8_t detail;  ///< formula: the op; cast: the new type; load: 0 if dense, or else the number of axes
  std::uint8_t result, a, b, c;  ///< Registers. A strided load keeps its first axis's number in `a`.
  std::uint8_t bytes;            ///< Of an element that is loaded or stored
  union {
    uint64_t bits;  ///< A literal's. For a load or a store, which argument, until that becomes its `memory`.
    void* memory;
  };
};

/// A map as the interpreter of map.cuh takes it.
struct MapCode {
  std::vector<Instruction> instructions;
  std::vector<kernels::Axis> axes;
  int loads = 0;  ///< They come first, so that all of them wait for memory at once.
  int registers = 0;
  bool is_wide = false;  ///< Whether a value or a position needs 64 bits
};

MapCode assemble(const kernels::Map& map);

}  // namespace pullback::cuda
