#pragma once

#include <pullback/engine/compile/program.h>

// Row blocks and threads both run a step on some of its rows, to the same bits.
namespace pullback::compiler {

/// How a step divides by rows. A pitch is the number of elements from one row to the next, and is 0 for an
/// operand that every block uses whole: a weight, or a sum over the rows that each block continues.
struct Division {
  std::vector<int64_t> input_pitch;
  int64_t output_pitch = 0;
  std::vector<bool> stays_in_row{};  ///< For a map's inputs: whether a row's loads stay within its pitch
};

/// Nothing if the step cannot be seen as that many rows.
std::optional<Division> divide(const Program& program, const Step& step, int64_t rows);

/// Whether each row of a step needs only the same row of this input.
bool streams(const Division& written, const Division& read, const Step& step, size_t input);

/// The step for rows [begin, end) of `rows`. A sum over the rows must begin at a multiple of `Reduce::kRun`.
Step some_rows(const Program& program, const Step& step, int64_t begin, int64_t end, int64_t rows);

}  // namespace pullback::compiler
