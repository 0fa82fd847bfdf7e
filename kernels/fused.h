#pragma once

#include <pullback/kernels/kernel.h>

namespace pullback::kernels {

/// Many kernels as one, for a GPU. Each of its blocks takes some of the `rows` through the `body`, a tile at
/// a time, with the values between steps in shared memory. One block then runs the `tail`.
struct FusedSteps {
  /// One of the launch's arguments, or a local value. The offset and the pitch from row to row are in bytes.
  struct Operand {
    int argument = -1, local = -1;
    int64_t offset = 0, pitch = 0;
  };

  /// A value that stays within a block. One with `bytes` for each row holds only the tile's.
  struct Local {
    int64_t bytes;
    bool is_per_row;
  };

  /// What a step makes of a tile: nothing, the same rows, or one more term of a sum over all rows.
  enum class Span : std::uint8_t { whole, rows, sum };

  struct Step {
    Kernel kernel;  ///< As it would be launched alone, on all rows
    Span span;
    std::vector<Operand> inputs, outputs;
    int number = 0;        ///< Its place in the program, which orders failures
    bool commits = false;  ///< Whether it writes a variable, and so must not follow a failure
  };

  /// The blocks' values of this float32 local are added up in order, into an argument.
  struct Sum {
    int local, argument;
  };

  int64_t rows = 0;
  /// Whether a block keeps to one tile, and goes through the body as often as the plan is repeated.
  bool repeats = false;
  int arguments = 0;
  std::vector<Local> locals{};
  std::vector<Sum> sums{};
  /// A block runs the first once before its tiles, and the third once after them. A product's operands are
  /// all local, and its b is not transposed.
  std::vector<Step> before{}, body{}, after{}, tail{};
};

}  // namespace pullback::kernels
