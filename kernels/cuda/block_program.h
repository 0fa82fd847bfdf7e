// A fused kernel is a program that each block interprets from its shared memory. Its tasks come in phases,
// with a barrier after each. A task is a number of items, each the work of one warp, so that the small tasks
// of a phase run side by side.
#pragma once

#include <pullback/kernels/cuda/map_code.h>
#include <pullback/kernels/cuda/routine.h>

namespace pullback::cuda {

constexpr int kBlockWarps = 8;

/// Where an operand is, in bytes.
struct Place {
  static constexpr int kShared = -1;

  int64_t offset;
  int pitch;  ///< Times the tile's first row, this is added to the offset.
  int argument;
};

/// Its places are the map's inputs, and then its outputs.
struct MapTask {
  int instructions, loads, length, axes;
};

/// Copies slices of `inner` words, which an index may move on either side. Its places are from, to and any
/// indices. All strides are in words.
struct MoveTask {
  static constexpr int kTurns = 8;

  int inner, from_slice, from_word, to_slice, from_index, to_index;
  int word_bytes;
};

/// Its places are a, b, c, the addend and the saved outputs. A sum over the rows has m = `other`, and any
/// other product has k = `other`.
struct ProductTask {
  int n, other;
  int lanes;  ///< How many threads share an element of c, or 0 if each has 4 by 4 of them
  kernels::Gemm::Addend addend;
  kernels::Gemm::Finish finish;
};

/// Its places are the input and the output. In a sum over the rows, `length` is that of one row.
struct ReduceTask {
  int length, inner, lanes;
  bool is_max;
};

struct alignas(16) Task {
  enum class Kind : std::uint8_t { map, wide_map, move, product, reduce, check, random, row_step };

  Kind kind;
  DType dtype;  ///< Of its elements, or of a move's indices
  std::uint8_t first_warp;
  bool is_over_rows, commits, is_for_first_block;
  int items;           ///< For a whole tile
  int per_row, fixed;  ///< Together they give its count of elements, words or results.
  int number, places;
  int64_t index_limit;  ///< If it has indices, the length that they must lie within
  union {
    MapTask map;
    MoveTask move;
    ProductTask product;
    ReduceTask reduce;
  };
};

struct Phase {
  int end;                     ///< Of its tasks
  int registers[kBlockWarps];  ///< Where each warp has those of its maps
};

/// A program's image is `words` of the launch's constants. The rest are its offsets once in shared memory.
struct BlockProgram {
  static constexpr int kImage = 16;  ///< After the block's own flags

  int first_word, words;
  int phases, tasks, places, instructions, axes;
  int sections[4];  ///< The phases at which the steps before, in and after the body begin, and end
};

/// Some columns of the blocks' partial sums, and where their totals go.
struct SumColumns {
  int first, count, argument;
};

struct BlockLaunch {
  static constexpr int kMostArguments = 400, kMostParameters = 9;
  static constexpr int kColumnsInBlock = 128;

  BlockProgram parts[2];  ///< For the rows, and the tail. One that is not wanted has no words.
  int blocks, shared_bytes, most_shared_bytes;
  int64_t rows;
  int rows_in_block, tile;
  int64_t times;  ///< 0 unless it repeats

  int sums, sum_floats;  ///< Their place in shared memory, and how many there are
  int partial_blocks;    ///< If this launch adds up the partial sums of an earlier one, how many that had
  int sum_columns, sum_count;
  float* partials;

  /// The first word counts the blocks that have finished.
  uint4* constants;
  Fault fault;  ///< That of step 0
  bool ends_run;
  int64_t parameters[kMostParameters];  ///< A row step's
  void* arguments[kMostArguments];
};
static_assert(sizeof(BlockLaunch) <= 4096, "the limit on a kernel's parameters");

}  // namespace pullback::cuda
