#pragma once

#include <pullback/engine/generator.h>
#include <pullback/engine/variable.h>

namespace pullback::detail {

/// Visits a rollout's rows in a fresh random order each epoch.
class Shuffler {
 public:
  Shuffler(int64_t rows, uint64_t seed, Device device);

  void begin_epoch();
  Tensor next_rows(int64_t count);

  const Generator& generator() const { return generator_; }

 private:
  Generator generator_;
  Variable order_, position_;
};

}  // namespace pullback::detail
