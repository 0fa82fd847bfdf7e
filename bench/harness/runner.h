#pragma once

#include <span>

#include <pullback/bench/harness/target.h>

namespace pullback::bench {

/// Checks and times the rows that Google Benchmark's flags select. A row that fails its check is not timed.
/// Returns false if any failed, or if none was selected.
bool run_rows(std::span<const Target> targets, const Notes& notes);

}  // namespace pullback::bench
