#pragma once

#include <pullback/engine/compile/program.h>

// Any of the passes can be left out, but those that run keep this order.
namespace pullback::compiler {

/// Smaller values stay in cache without any help.
inline constexpr int64_t kLargeBytes = 128 * 1024;

/// A thread's part of a value is at least this large.
inline constexpr int64_t kLeastPartBytes = 32 * 1024;

/// Drops the steps that no result, assignment or check depends on.
void remove_dead_code(Program& program);

/// Computes each repeated step once.
void share_common_subexpressions(Program& program);

/// Moves transposes into a product's flags, and a bias, activation or activation's slope into its epilogue.
void fold_into_gemms(Program& program);

/// On the CPU, joins a product to the take or scatter_add of a convolution's windows, which are then never
/// stored.
void fuse_windows(Program& program);
/// Has each map that reads a large, cheap value work it out again, as tanh's slope from its output, so that
/// fusion need never store it.
void recompute_cheap_values(Program& program);

/// Joins connected maps of one size, so that their intermediate values never reach memory.
void fuse_maps(Program& program);

/// Runs chains of layers over a block of rows at a time, so that activations stay in cache.
void split_into_row_blocks(Program& program);

/// Writes results and variables in place where that is safe, and lets values share the arena over time.
void plan_memory(Program& program);

/// On a GPU, makes one kernel of all that a block of rows can do alone, and of the small steps that follow.
void fuse_kernels(Program& program);
/// Its parts: the numbers of rows that are worth trying, and the case of a program whose rows never meet.
std::vector<int64_t> row_counts(const Program& program);
bool fuse_into_loop(Program& program);

/// Cuts large steps into parts for the program's threads.
void split_into_parts(Program& program);

/// Not optional: copies out each result and assignment that is not yet home, and gives the rest fresh memory.
void finish_memory(Program& program);

}  // namespace pullback::compiler
