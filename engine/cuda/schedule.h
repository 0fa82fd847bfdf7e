#pragma once

#include <map>
#include <span>

#include <pullback/kernels/cuda/wave.h>

namespace pullback::cuda {

using Region = std::span<const char>;

/// Puts each of a plan's grids in the earliest wave that keeps the effect of running them in order.
class Schedule {
 public:
  /// This must be the first call.
  void add_before_checks(Grid grid);
  /// `check` reads `checked`, and nothing else.
  void add_check(Grid check, Region checked);

  struct Work {
    std::vector<Grid> grids;
    bool in_any_order;
    std::vector<Region> reads, writes;
    bool awaits_checks;  ///< Whether it must follow the checks so far
    bool has_checks = false;
    bool is_last = false;  ///< Whether it must follow everything
  };
  void add(Work work);

  const std::vector<Wave>& waves() const { return waves_; }

 private:
  /// The first waves in which some memory may be read, and written.
  struct Turns {
    size_t read = 0, write = 0;
  };

  template <class F>
  void visit(Region region, F f);
  void place(Grid grid, size_t wave);

  std::vector<Wave> waves_;
  std::map<const char*, Turns> turns_{{nullptr, {}}};  ///< Each holds up to the next address.
  size_t first_check_ = 0, after_checks_ = 0;
};

}  // namespace pullback::cuda
